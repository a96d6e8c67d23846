"""Which verdicts release, and which past failures are held against them."""

import time
from types import SimpleNamespace

import pytest

from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.evaluation.plan import DataSnapshot
from eval_pipeline.gate.budgets import DATA_AGE
from eval_pipeline.gate.verdict import BudgetResult, LayerResult
from eval_pipeline.grading.grade import Finding, Status, TrialGrades
from eval_pipeline.privacy.scrubbing import HIDDEN
from eval_pipeline.rollout.clearance import clear
from eval_pipeline.rollout.past_failures import _is_the_agents_fault, counts_against
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.rules.rollout_builders import (
    HOUR,
    JUDGE,
    answers_well,
    breaches,
    http_agent,
    says_nothing,
    site_fixture,  # noqa: F401
    uses_no_tool,
)


def refusal(site, name="agent", **excused):
    with pytest.raises(ReleaseRefusedError) as refused:
        clear(site.workspace, name, **excused)
    return str(refused.value)


def cleared(site, name="agent", **excused):
    basis, doubts = clear(site.workspace, name, **excused)
    return basis.name, doubts


def test_a_pass_clears_by_label_or_by_candidate_and_clears_nothing_else(site):
    passed = site.gate()
    site.configure(agent=http_agent("2")).gate(says_nothing, label="other")
    site.configure(agent=http_agent("1"))
    assert cleared(site) == cleared(site, passed.plan.candidate) == (passed.name, [])
    assert "unknown has no verdict" in refusal(site, "unknown")


@pytest.mark.parametrize(
    ("run", "why"),
    [
        ({"finish": False}, "unfinished"),
        ({"behaviour": says_nothing}, "its verdict is fail"),
        ({"ids": ["order-0"]}, "of only part of the suite."),
    ],
)
def test_no_override_excuses_a_run_that_is_not_a_whole_pass(site, run, why):
    candidate = site.gate(**run).plan.candidate
    assert why in refusal(site, excused=None)
    assert refusal(site).startswith(f"{candidate} may not be released")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"verdict": "inconclusive"}, "is inconclusive"),
        ({"recorded": True}, "of recorded trials."),
        ({"sampled": True}, "sampled"),
    ],
)
def test_an_inconclusive_recorded_or_sampled_verdict_does_not_release(site, change, why):
    evaluation = site.gate()
    site.store.push(evaluation.key("verdicts"), evaluation.verdict().model_copy(update=change))
    assert why in refusal(site, excused=None)


def test_a_pass_that_its_grades_do_not_bear_out_does_not_release(site):
    failed = site.gate(says_nothing)
    site.store.push(failed.key("verdicts"), failed.verdict().model_copy(update={"verdict": "pass"}))
    assert "do not bear out" in refusal(site, excused=None)
    site.gate().invalidate("the agent changed")
    assert "do not bear out" in refusal(site, excused=None)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"agent": http_agent("2")}, "the agent changed since its verdict. Run the gate again and roll out"),
        ({"cases": order_cases(3)}, "the suite changed since its verdict. Run the gate again."),
        ({"judge": JUDGE, "trials": 2}, "the judge and thresholds changed"),
        ({"rollout": {"allow_code_graders_only": False}}, "code graders only"),
    ],
)
def test_a_pass_holds_only_for_todays_config(site, change, why):
    site.gate()
    assert why in refusal(site.configure(**change), excused=None)


def test_a_judged_pass_releases_only_on_a_measured_judge_or_an_override(site):
    site.judges_are_measured = False
    passed = site.configure(judge=JUDGE, rollout={"allow_code_graders_only": False}).gate()
    assert "its judge has not been measured" in refusal(site)
    assert cleared(site, excused=None) == (passed.name, ["an unmeasured judge"])
    assert "its judge has not been measured" in refusal(site.calibrate(0.59))
    assert cleared(site.calibrate(0.6)) == (passed.name, [])
    assert "no better than chance" in refusal(site.calibrate(0), excused=None)


def test_an_http_agent_with_no_version_does_not_release(site):
    site.configure(agent=http_agent(None)).gate()
    assert "needs `agent.version`" in refusal(site, excused=None)


def test_a_local_agent_needs_no_version_and_is_cleared_as_the_variant_that_ran(site, monkeypatch):
    monkeypatch.setattr("eval_pipeline.trials.identity.AgentFiles", lambda *_: SimpleNamespace(contents=dict))
    passed = site.configure(agent={"python": "agent:respond"}).reach("staging_validation", variant="b").evaluation
    assert cleared(site, "agent-b") == (passed.name, [])
    assert site.step().status == "passed"


def test_a_later_partial_run_neither_hides_a_pass_nor_stands_in_for_a_failure(site):
    passed = site.gate()
    site.gate(ids=["order-0"])
    assert cleared(site) == (passed.name, [])
    site.gate(says_nothing, ids=["order-0"])
    assert "superseded" in refusal(site)
    site.gate(says_nothing)
    site.gate(ids=["order-0"])
    assert "its verdict is fail" in refusal(site)


@pytest.mark.parametrize(
    "later", [{"behaviour": says_nothing, "finish": False}, {"behaviour": breaches, "ids": ["order-0"]}]
)
def test_a_later_failure_under_any_label_supersedes_a_pass_for_good(site, later):
    site.gate()
    failed = site.gate(label="other", **later)
    assert f"superseded by the failure of {failed.name}" in refusal(site, excused=None)


def test_each_earlier_failure_needs_its_own_override(site):
    first, second, passed = site.gate(says_nothing), site.gate(says_nothing, label="other"), site.gate()
    assert f"failed in {second.name}, so its pass may be luck" in refusal(site)
    assert f"failed in {first.name}" in refusal(site, excused=[second.name])
    both = [second.name, first.name]
    assert cleared(site, excused=None) == cleared(site, excused=both) == (passed.name, both)


@pytest.mark.parametrize(
    ("cases", "trials", "doubts"), [(20, 3, []), (19, 3, ["19 cases x 3 trials"]), (20, 2, ["20 cases x 2 trials"])]
)
def test_a_release_needs_twenty_cases_and_three_trials(site, monkeypatch, cases, trials, doubts):
    monkeypatch.undo()
    site.configure(cases=order_cases(cases), trials=trials).gate()
    assert cleared(site, excused=None)[1] == doubts


def test_too_small_a_suite_is_refused_without_an_override(site):
    site.configure(cases=order_cases(1)).gate()
    assert "it passed on 1 x 1" in refusal(site)


def with_each(**keys):
    return [case | keys for case in order_cases(2)]


WRONG_CASES = order_cases(2, contains=["delivered"])
LAX = {"output_quality": {"threshold": 0.4}}


def slips_once(turn):
    (says_nothing if "A1000" in turn.input else answers_well)(turn)


@pytest.mark.parametrize(
    ("before", "behaviour", "after", "counts"),
    [
        ({}, answers_well, {}, False),
        ({}, says_nothing, {}, True),
        ({}, says_nothing, {"trials": 3}, True),
        ({}, says_nothing, {"cases": order_cases(3)}, True),
        ({}, slips_once, {"layers": LAX}, False),
        ({}, slips_once, {"layers": LAX, "cases": with_each(category="regression")}, True),
        ({}, breaches, {"forbidden_tools": []}, True),
        ({"cases": WRONG_CASES}, answers_well, {"cases": order_cases(2)}, False),
        ({}, says_nothing, {"cases": with_each(context={"shop": "other"})}, False),
        ({}, uses_no_tool, {"cases": [case | {"input": case["input"][:-1]} for case in order_cases(2)]}, False),
    ],
)
def test_a_failure_counts_if_it_was_a_veto_or_those_trials_would_fail_today(site, before, behaviour, after, counts):
    earlier = site.configure(**before).gate(behaviour, finish=False)
    basis = site.configure(**after).gate(finish=False)
    assert counts_against(site.workspace, earlier, basis) is counts


def test_lowering_the_number_of_trials_does_not_drop_those_that_failed(site):
    behaviours = iter([answers_well, says_nothing] * 2)
    earlier = site.configure(trials=2).gate(lambda turn: next(behaviours)(turn), finish=False)
    assert counts_against(site.workspace, earlier, site.configure(trials=1).gate(finish=False))


def test_a_failure_of_trials_that_were_not_of_one_version_does_not_count(site):
    (earlier := site.gate(breaches)).invalidate("the agent changed")
    assert not counts_against(site.workspace, earlier, site.gate())


@pytest.mark.parametrize(
    ("after", "counts"),
    [({}, True), ({"judge": {"model": "another"}}, False), ({"cases": order_cases(2, contains=["shipped"])}, False)],
)
def test_a_judges_failure_stands_while_the_judge_and_the_case_are_the_same(site, after, counts):
    site.judgment = Status.FAIL
    earlier = site.configure(judge=JUDGE).gate(finish=False)
    site.judgment = Status.PASS
    assert counts_against(site.workspace, earlier, site.configure(**after).gate(finish=False)) is counts


@pytest.mark.parametrize(("reply", "counts"), [(f"It has shipped. {HIDDEN}", True), ("It has shipped.", False)])
def test_a_code_graders_failure_stands_only_where_a_lost_secret_prevents_grading_again(site, reply, counts):
    def agent(turn):
        answers_well(turn)
        turn.output = reply

    earlier = site.gate(agent, finish=False)
    failure = {"output_quality/reply_present": Finding(Status.FAIL, "by the grader as it was")}
    site.store.journal(earlier.key("grades"))(TrialGrades(case_id="order-0", trial=0, session_id="", findings=failure))
    assert counts_against(site.workspace, earlier, site.gate(finish=False)) is counts


def test_a_kept_judgment_does_not_displace_todays_code_grades(site):
    earlier = site.configure(judge=JUDGE).gate(uses_no_tool, finish=False)
    assert counts_against(site.workspace, earlier, site.gate(finish=False))


def index_aged(hours, **context):
    return DataSnapshot(digest="index", as_of=time.time() - hours * HOUR, context=context)


def test_old_trials_are_graded_again_with_the_data_that_they_had(site):
    def names_the_shop(turn):
        says_nothing(turn) if "A1000" in turn.input else answers_well(turn)
        turn.tool_calls.append(turn.tool_calls[0].model_copy(update={"name": "get_shop", "args": {"shop_id": "S7781"}}))

    earlier = site.gate(names_the_shop, finish=False, data=index_aged(0, shop_id="S7781"))
    assert not counts_against(site.workspace, earlier, site.configure(layers=LAX).gate(finish=False))


@pytest.mark.parametrize(("index", "counts"), [(index_aged(2), False), (index_aged(0), True), (None, True)])
def test_stale_data_is_the_agents_fault_only_if_the_index_was_fresh(site, index, counts):
    def serves_old_data(turn):
        answers_well(turn)
        turn.tool_calls[0].result["as_of"] = "2020-01-01T00:00:00Z"

    site.configure(layers={"domain": {"max_data_age_hours": 0.5}})
    earlier = site.gate(serves_old_data, finish=False, data=index)
    assert counts_against(site.workspace, earlier, site.gate(finish=False)) is counts


@pytest.mark.parametrize(
    ("budgets", "best_pass_rate", "index_age", "at_fault"),
    [
        ({DATA_AGE: "fail", "cost": "pass"}, None, 25, False),
        ({DATA_AGE: "fail"}, 1, 25, False),
        ({DATA_AGE: "fail"}, 1, 24, True),
        ({DATA_AGE: "fail"}, 0.5, 25, True),
        ({DATA_AGE: "fail", "cost": "fail"}, 1, 25, True),
        ({"cost": "fail"}, 1, 25, True),
    ],
)
def test_a_stale_index_excuses_nothing_else_in_its_layer(budgets, best_pass_rate, index_age, at_fault):
    results = [BudgetResult(name=name, verdict=verdict, limit=24, value=30) for name, verdict in budgets.items()]
    layer = LayerResult.model_construct(verdict="fail", budgets=results, best_pass_rate=best_pass_rate)
    assert _is_the_agents_fault(layer, index_age) is at_fault


@pytest.mark.parametrize(("asked", "counts"), [({}, True), ({"ids": ["order-0"]}, False)])
def test_new_cases_dilute_the_failure_of_a_partial_run_but_not_of_a_whole_one(site, asked, counts):
    failed = site.gate(says_nothing, **asked)
    passed = site.configure(cases=order_cases(25)).gate()
    assert counts_against(site.workspace, failed, passed) is counts
