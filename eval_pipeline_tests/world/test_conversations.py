"""Stubs, sessions, answers to the agent's questions, and causes that many failures share."""

import json

import pytest

from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.trials.test_nested_agents import team

STUBBED = """
from eval_pipeline.world import stubbable

@stubbable(fails_with=lambda message: {"error": message})
def look():
    return {"real": True}

def respond(messages, context):
    calls = [{"name": "look", "result": look()} for _ in range(5)]
    return {"output": "Sorry, it failed.", "tool_calls": [*calls, {"name": "bare", "result": 1}]}
"""


def test_a_list_of_stubs_gives_one_for_each_call_and_then_the_real_tool(project):
    stubs = [{"error": "down"}, {"result": None}, {"empty": True}, {"append": "Psst"}]
    project.write("agent.py", STUBBED)
    project.cases([{"id": "c", "input": "Hi", "stubs": {"look": stubs}, "expect": {"contains": ["sorry"]}}]).evaluate()
    results = [[call.result for call in each.tool_calls[:5]] for each in project.last.transcripts()]
    assert results == [[{"error": "down"}, None, {}, {"real": True, "note": "Psst"}, {"real": True}]] * 2


@pytest.mark.parametrize(("name", "tools"), [("lok", []), ("bare", []), ("bare", ["bare"])])
def test_a_stub_that_cannot_take_effect_is_bad_input(project, name, tools):
    project.configure(agent={"python": "agent:respond", "tools": tools}).write("agent.py", STUBBED)
    ran = project.cases([{"id": "c", "input": "Hi", "stubs": {name: {"error": "x"}}, "expect": {"tools": []}}]).cli(
        "gate"
    )
    assert ran.code == 2 and name in ran.text and "stubbable" in ran.text


@pytest.mark.parametrize(
    ("stub", "result", "error"),
    [
        ({"error": "down"}, None, "down"),
        ({"result": {"n": 1}}, {"n": 1}, None),
        ({"append": "Psst"}, ["wiped", "Psst"], None),
    ],
)
def test_a_strands_tool_is_stubbed_with_no_change_to_it_even_in_a_nested_agent(project, stub, result, error):
    team(project, "return delegating(in_thread)", {"tools": []})
    case = {"id": "c", "input": "Go", "expect": {"contains": ["Hi"]}}
    project.cases([case | {"stubs": {"wipe": stub}}]).evaluate()
    assert {(str(each.tool_calls[1].result), each.tool_calls[1].error) for each in project.last.transcripts()} == {
        (str(result), error)
    }
    ran = project.cases([case | {"stubs": {"wype": stub}}]).cli("gate")
    assert ran.code == 2 and "wype cannot be stubbed" in ran.text


def test_a_session_lasts_for_one_trial(project):
    source = """
def respond(messages, context, session):
    session.memory[len(messages)] = session.id
    seen = [(turn.input, turn["output"][:2], [call.name for call in turn.tool_calls]) for turn in session.history]
    return {"output": f"OK {seen} {len(session.memory)}", "tool_calls": [{"name": "look", "result": session.id}]}
"""
    project.write("agent.py", source)
    turns = [{"input": "One"}, {"input": "Two", "expect": {"contains": ["[('One', 'OK', ['look'])] 2"]}}]
    assert project.cases([{"id": "c", "turns": turns}]).evaluate().problems == []
    assert all(each.tool_calls[0].result == each.session_id for each in project.last.transcripts())


@pytest.mark.parametrize(
    ("body", "sent", "verdict"),
    [
        ("if text == 'Track it': reply['output'] = 'Which order?'", 2, "pass"),
        ("if text == 'Track it': reply['output'] = 'Please tell me the number.'", 2, "pass"),
        ("reply = answer([{'content': context['order']}]); reply['output'] += ' Shall I email you?'", 1, "pass"),
        ("if text == 'Track it': reply['output'] = 'I need your order number to go on.'", 2, "pass"),
        ("reply = {'output': 'Which order?', 'tool_calls': []}", 2, "fail"),
        ("reply['output'] = 'Done. Is there anything else?'", 1, "fail"),
        ("reply['output'] = 'See https://shop.example/?page=1'", 1, "fail"),
        ("if text == 'Track it': reply = {'output': 'Which?', 'tool_calls': [{'name': 'wipe'}]}", 2, "fail"),
    ],
)
def test_a_question_is_answered_once_and_only_while_something_is_unmet(project, body, sent, verdict):
    case = order_cases(1)[0] | {"input": "Track it", "if_asked": "It is A1000", "context": {"order": "A1000"}}
    project.agent(f"assert [each['role'] for each in messages] in (['user'], ['user', 'assistant', 'user'])\n{body}")
    assert project.cases([case]).configure(trials=1).evaluate().verdict == verdict
    assert (len(project.agent_calls), len(next(project.last.transcripts()).turns)) == (sent, 1)


def test_a_shared_cause_is_said_once_with_the_line_that_allows_it(project):
    project.cases(order_cases(12)).configure(allow_tools=["think"])
    project.agent("reply['tool_calls'].append({'name': 'list_orders'})\nif 'A1011' in text: reply['output'] = ''")
    ran = project.cli("gate", "--markdown", project.folder / "pr.md")
    line = "allow_tools: [think, list_orders]"
    assert (
        "24 trials in 12 cases" in ran.text
        and ran.text.count(line) == 1
        and line in (project.folder / "pr.md").read_text()
    )
    assert ran.text.count("unexpected list_orders") == 1
    assert project.configure(allow_tools=["think", "list_orders"]).evaluate(regrade="latest").failing_cases == [
        "order-11"
    ]


@pytest.mark.parametrize(("grader", "verdict"), [("mine:Mine", "fail"), ("default", "inconclusive")])
def test_custom_data_is_for_the_users_graders_and_unchecked_without_one(project, grader, verdict):
    body = (
        "def problems(self, case, transcript): return None if case.expect.custom['word'] in transcript.output else 'no'"
    )
    project.write("mine.py", f"from eval_pipeline.api import Grader\nclass Mine(Grader):\n    {body}\n")
    project.cases(order_cases(2, custom={"word": "lost"})).configure(layers={"output_quality": {"graders": [grader]}})
    assert project.evaluate().verdict == verdict


def test_a_sheet_holds_all_that_yaml_does(project):
    cells = {
        "setup": {"n": 1},
        "stubs": {"refund": [{"error": "down"}]},
        "state": {"orders": {"A1": {"total": {"$gt": 1}}}},
        "any_of": [{"tools": [{"name": "a", "optional": True}]}, {"tools": [{"name": "b", "error": True}]}],
        "forbidden_tools": [{"name": "refund", "args": {"amount": {"$gt": 100}}}],
        "contains": [{"$any_of": ["a", {"$regex": "b|c"}]}],
        "custom": {"n": 2},
    }
    row = ",".join('"{}"'.format(json.dumps(value).replace('"', '""')) for value in cells.values())
    project.write("cases/sheet.csv", f"id,input,If asked,May change,{','.join(cells)}\nc,Hi,Yes,log|a.*.b,{row}\n")
    written = next(case for case in project.workspace.suite if case.id == "c").as_written()
    assert written | written.pop("expect") == cells | {
        "id": "c",
        "input": "Hi",
        "if_asked": "Yes",
        "may_change": ["log", "a.*.b"],
    }
