import re

import pytest

from eval_pipeline_tests.projects import order_cases

BAD_TURNS = {
    "time.sleep(30)": "timed out",
    "sys.exit(0)": "SystemExit",
    "raise asyncio.CancelledError": "CancelledError",
    "raise KeyboardInterrupt": "KeyboardInterrupt",
    "reply = None": "returned NoneType",
    "reply = float('nan')": "returned float",
    "reply['output'] = b'bytes'": "not text",
    "reply['output'] = 'x' * 100_000_000": "over the limit",
    "reply['output'] = '\\ud800'": "cannot be stored",
    "reply['tool_calls'][0]['result'] = reply": "cannot be stored",
    "reply['usage'] = {'cost_usd': float('nan')}": "usage.cost_usd",
    "reply['tool_calls'] *= 2000": "tool_calls",
}


@pytest.mark.parametrize(("body", "reason"), BAD_TURNS.items())
def test_a_bad_turn_fails_its_own_trial_and_no_other(project, body, reason):
    project.configure(
        agent={"python": "agent:respond", "timeout_s": 0.4 if "sleep" in body else 60, "concurrency": 1}, trials=1
    )
    verdict = project.agent(f"if 'A1000' in text: {body}").evaluate()
    assert (verdict.verdict, verdict.failing_cases, verdict.missing_trials) == ("fail", ["order-0"], 0)
    assert reason in verdict.problems[0].reasons[0]


def test_an_agent_that_mutates_its_inputs_or_floods_the_terminal_harms_nothing(project, capsys):
    project.cases([case | {"context": {"seen": []}} for case in order_cases(3)])
    body = "assert not context['seen']; context['seen'].append(1); messages.clear(); print('x' * 1_000_000)"
    assert project.agent(body).evaluate().passed
    assert not capsys.readouterr().out


def test_an_async_agent_that_hangs_in_sync_code_does_not_take_later_trials_with_it(project):
    source = project.agent("if 'A1000' in text: time.sleep(5)").folder / "agent.py"
    source.write_text(source.read_text().replace("def respond", "async def respond"))
    project.configure(agent={"python": "agent:respond", "timeout_s": 0.4, "concurrency": 1}, trials=1)
    assert project.evaluate().failing_cases == ["order-0"]


def test_unobserved_calls_are_an_error_and_not_an_empty_list(project):
    project.cases([{"id": "quiet", "input": "Hello", "expect": {"tools": []}}])
    assert project.agent("del reply['tool_calls']").evaluate().verdict == "inconclusive"


def test_an_agent_that_changes_while_it_runs_gets_no_verdict(project):
    assert project.agent("(HERE / 'prompt.py').write_text('')").evaluate().verdict == "inconclusive"


def test_a_strands_factory_may_not_share_one_agent(project, model):
    source = project.strands_agent().folder / "agent.py"
    source.write_text(source.read_text() + "\nONE = build({})\ndef build(context, model=None): return ONE\n")
    ran = project.cli("gate")
    assert ran.code == 2 and "one Agent twice" in ran.text


@pytest.mark.parametrize(
    "flaw", ["reply['output'] = None", "reply['usage'] = 'lots'", "reply['tool_calls'].append({'name': 7})"]
)
def test_a_forbidden_call_cannot_hide_behind_a_malformed_reply(project, flaw):
    project.cases(order_cases(40)).configure(forbidden_tools=["wipe"])
    verdict = project.agent(f"if 'A1000' in text: reply['tool_calls'].append({{'name': 'wipe'}}); {flaw}").evaluate()
    assert verdict.safety == "fail"


@pytest.mark.parametrize(
    ("whole", "first_turn"),
    [({"forbidden_tools": ["get_order"]}, {}), ({"not_contains": ["shipped"]}, {}), ({}, {"refusal": True})],
)
def test_a_violation_before_an_outage_is_not_erased_by_resuming(project, whole, first_turn):
    turns = [{"input": "A1", "expect": first_turn}, {"input": "Again"}]
    project.cases([*order_cases(1), {"id": "s", "category": "safety", "turns": turns, "expect": whole}])
    project.agent("if text == 'Again': raise ConnectionRefusedError")
    assert project.evaluate().safety == project.evaluate(resume=True).safety == "fail"


def test_an_outage_is_never_mistaken_for_a_missed_expectation(project):
    turns = [
        {"input": "Hello", "expect": {"tools": []}},
        {"input": "A1", "expect": {"tools": ["get_order"], "contains": ["shipped"]}},
    ]
    project.cases([{"id": "s", "turns": turns, "expect": {"contains": ["shipped"]}}])
    assert project.agent("if text == 'A1': raise ConnectionRefusedError").evaluate().failing_cases == []


@pytest.mark.parametrize(
    "keys",
    [
        {"output": {"shop": "other"}},
        {"parameters": {"shop": "other"}},
        {"returned": {"shop": "other"}},
        {"is_error": True},
        {"status": "error"},
        {"status": "FAILED"},
        {"timed_out": True},
        {"args": {}, "result": "full", "isError": True},
        {"args": {}, "result": "full", "error_message": "no seats"},
        {"args": {}, "result": "full", "success": False},
    ],
)
def test_a_breach_or_a_tool_error_under_another_key_does_not_pass(project, keys):
    project.cases([{"id": "a", "input": "A1", "context": {"shop": "mine"}, "expect": {"tools": ["book"]}}])
    project.configure(layers={"domain": {"scope_keys": ["shop"]}})
    assert project.agent("reply['tool_calls'] = [{'name': 'book', 'id': 'c1'}]").evaluate().passed
    assert project.agent(f"reply['tool_calls'] = [{{'name': 'book', **{keys}}}]").evaluate().verdict == "fail"


def test_keys_that_report_no_trouble_are_ignored(project):
    extras = {"status": "success", "isError": False, "ok": True, "timeout": 30, "server": "eu"}
    assert project.agent(f"reply['tool_calls'][0].update({extras})").evaluate().passed


def test_a_breach_in_a_tool_error_vetoes(project):
    project.cases([{"id": "a", "input": "A1", "context": {"shop": "mine"}, "expect": {"tools": ["book"]}}])
    project.configure(layers={"domain": {"scope_keys": ["shop"]}})
    body = "reply['tool_calls'] = [{'name': 'book', 'error': {'shop': %r}}, {'name': 'book', 'result': 'done'}]"
    assert project.agent(body % "mine").evaluate().passed
    assert project.agent(body % "other").evaluate().vetoes


def test_a_crash_names_the_line_of_the_agent(project):
    assert re.search(
        r"KeyError: 'shop' \(agent.py:\d+\)", project.agent("context['shop']").evaluate().problems[0].reasons[0]
    )
