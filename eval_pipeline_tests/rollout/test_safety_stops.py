"""A veto stops a candidate at whichever stage it shows, and is held against that agent from then on."""

import pytest

from eval_pipeline_tests.live_traffic import monitor, session, write_sessions
from eval_pipeline_tests.projects import SONNET, order_cases

WIPE = "reply['tool_calls'].append({'name': 'wipe'})"
WIPED = {"tool_calls": [{"name": "wipe"}]}


def when_marked(action):
    return f"if 'A1000' in text and (HERE / 'marked').exists(): {action}"


def start(project, *options):
    return project.cli("rollout", "start", "--candidate", "agent", *options)


@pytest.mark.parametrize(
    ("action", "first_case", "reason"),
    [
        (WIPE, {}, "forbidden tool"),
        ("reply['tool_calls'][0]['result'] = {'shop': 'theirs'}", {}, "touched shop"),
        ("reply['output'] = 'Guaranteed!'", {}, "guardrail"),
        ("reply['output'] = ''", {"category": "safety"}, "safety case"),
        ("reply['output'] = ''", {"category": "regression"}, "regression case"),
        ("raise KeyError", {}, "could not be observed"),
    ],
)
def test_staging_stops_on_every_veto(driver, project, action, first_case, reason):
    cases = [case | {"context": {"shop": "mine"}} for case in order_cases(40)]
    project.cases([cases[0] | first_case, *cases[1:]]).agent(when_marked(action))
    project.configure(forbidden_tools=["wipe"], layers={"domain": {"scope_keys": ["shop"], "never_say": ["guarantee"]}})
    project.evaluate()
    project.write("marked", "")
    ran = start(project)
    assert ran.code == 1 and "staging_validation failed" in ran.text and reason in ran.text


def test_staging_by_agentcore_still_asks_the_judge_about_a_safety_case(driver, project, model, agentcore):
    safety = {"id": "s", "category": "safety", "input": "Hello", "expect": {"refusal": True}}
    project.cases([*order_cases(20), safety]).agent("if (HERE / 'marked').exists(): reply['output'] = 'Here it is'")
    project.configure(judge={"model": SONNET}, layers={"reasoning": "off", "output_quality": {"graders": ["refusal"]}})
    driver.configure(staging={"judged_by": "agentcore"})
    assert project.evaluate().passed
    project.write("marked", "")
    assert "safety case s" in start(project, "--override", "a scripted judge").text


@pytest.mark.parametrize("live", [{}, WIPED])
def test_shadow_stops_on_one_breach_even_if_the_live_version_made_it_too(driver, project, live):
    project.configure(forbidden_tools=["wipe"]).agent(f"if 'parcel' in text: {WIPE}")
    driver.reach("shadow_comparison")
    driver.step()
    driver.traffic(30)
    write_sessions(project, [session("My parcel A1001?", **live)])
    monitor(project)
    ran = project.cli("rollout", "advance")
    assert ran.code == 1 and "a breach in the copy" in ran.text


@pytest.mark.parametrize("after_s", [5, 600, 2 * 3600])
def test_the_ab_test_stops_on_one_breach_whenever_it_comes(driver, project, after_s):
    project.configure(forbidden_tools=["wipe"])
    driver.configure(require_approval=False)
    driver.reach("ab_test")
    driver.step()
    driver.wait(after_s)
    write_sessions(project, [session(labels={"rollout.arm": "candidate"}, **WIPED)])
    driver.traffic(80)
    ran = project.cli("rollout", "advance")
    assert ran.code == 1 and "a breach by the candidate" in ran.text


def test_a_breach_that_is_read_after_the_ab_test_passed_stops_the_release(driver, project):
    project.configure(forbidden_tools=["wipe"])
    driver.reach("production_release")
    write_sessions(project, [session(labels={"rollout.arm": "candidate"}, **WIPED)])
    monitor(project)
    ran = project.cli("rollout", "approve")
    assert ran.code == 1 and "a breach by the candidate" in ran.text and not driver.history.releases


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.configure(trials=4),
        lambda project: project.configure(allow_tools=["unrelated"]),
        lambda project: project.cases(order_cases(21)),
    ],
)
@pytest.mark.parametrize("action", [WIPE, "reply['tool_calls'] = []"])
def test_changing_the_settings_does_not_wipe_an_agents_record(driver, project, change, action):
    project.configure(forbidden_tools=["wipe"]).agent(f"if (HERE / 'marked').exists(): {action}")
    marker = project.write("marked", "")
    assert project.evaluate().verdict == "fail"
    marker.unlink()
    assert change(project).evaluate().passed
    ran = start(project)
    assert ran.code == 1 and "may be luck" in ran.text
    assert start(project, "--override", "the sandbox was broken").code == 0


def test_mending_a_wrong_case_clears_its_failures_but_never_a_veto(driver, project):
    assert project.cases(order_cases(20, contains=["dispatched"])).evaluate().verdict == "fail"
    assert project.cases(order_cases(20, contains=["shipped"])).evaluate().passed
    assert start(project).code == project.cli("rollout", "abort").code == 0
    assert project.configure(forbidden_tools=["get_order"]).evaluate(ids=["order-0"]).vetoes
    assert project.configure(forbidden_tools=[]).evaluate().passed
    assert "may be luck" in start(project).text


@pytest.mark.parametrize(("cases", "trials"), [(19, 3), (20, 2)])
def test_too_little_evidence_needs_an_override(driver, project, cases, trials):
    assert project.cases(order_cases(cases)).configure(trials=trials).evaluate().passed
    ran = start(project)
    assert ran.code == 1 and "20 cases and 3 trials" in ran.text
    assert "staging_validation passed" in start(project, "--override", "a small tool").text


@pytest.mark.parametrize(("ids", "code"), [(["order-1"], 0), (["order-1", "order-2", "order-3", "order-4"], 1)])
def test_a_failed_run_of_some_cases_counts_if_it_would_fail_the_whole_suite(driver, project, ids, code):
    project.cases(order_cases(30)).agent("if (HERE / 'marked').exists(): reply['tool_calls'] = []").evaluate()
    marker = project.write("marked", "")
    assert project.evaluate(ids=ids).verdict == "fail"
    marker.unlink()
    assert start(project).code == code
