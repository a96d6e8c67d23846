import json
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from strands_evals import Case as LibraryCase
from strands_evals import Experiment

from eval_pipeline.grading import reasoning, tool_errors, tool_usage
from eval_pipeline.grading.call_matching import match_calls
from eval_pipeline.reading.matchers import ABSENT, matches
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.expectations import Expect
from eval_pipeline.transcript import ToolCall, Transcript, Turn

TOOL_GRADERS = [tool_usage.ToolSelectionGrader(), tool_usage.ToolParameterGrader(), tool_usage.TrajectoryOrderGrader()]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
)


def call(name, error=None, result=None, **args):
    return ToolCall(name=name, args=args, error=error, result=result)


def problems(graders, calls, expect=None, output="Done.", said="Hello"):
    case = Case(id="c", input=said, expect=expect or {"contains": ["x"]})
    transcript = Transcript(case_id="c", turns=[Turn(input=said, output=output, tool_calls=calls)])
    return [problem for grader in graders for problem in grader.problems(case, transcript)]


@pytest.mark.parametrize(
    ("expected", "actual", "fits"),
    [
        (7000, 7000.0, True),
        (True, 1, False),
        ([0], [False], False),
        ("7000", 7000, False),
        ("Diesel", "diesel", False),
        (None, ABSENT, False),
        ({"$ieq": "Diesel"}, "DIESEL", True),
        ({"$any_of": [1, {"$regex": "^a"}]}, "ab", True),
        ({"$between": [0, 2]}, True, False),
        ({"$between": [0, 2]}, 2, True),
        ({"$optional": 1}, ABSENT, True),
        ({"$optional": 1}, 2, False),
        ({"$absent": True}, None, False),
    ],
)
def test_matchers(expected, actual, fits):
    assert matches(expected, actual) is fits


@given(json_values, json_values)
def test_plain_values_match_only_their_equals(first, second):
    assert matches(first, first)
    assert (
        matches(first, second)
        == matches(second, first)
        == (json.dumps([first], sort_keys=True) == json.dumps([second], sort_keys=True))
    )


small_args = st.dictionaries(st.sampled_from("ab"), st.integers(0, 1))


@given(st.lists(small_args, max_size=4), st.lists(small_args, max_size=4))
def test_matching_is_the_best_assignment(wanted, made):
    expect = Expect(tools=[{"name": "t", "args": args} for args in wanted])
    best = max(
        sum(got is not None and want.items() <= got.items() for want, got in zip(wanted, order, strict=False))
        for order in permutations([*made, *[None] * (len(wanted) - len(made))])
    )
    assert len(match_calls(expect, [call("t", **args) for args in made], []).missing) == len(wanted) - best


@pytest.mark.parametrize(
    ("expect", "calls", "problem"),
    [
        ({"tools": []}, [call("a")], "turn 1, call 1: unexpected a"),
        ({"tools": [], "allow_tools": ["*"]}, [call("a")], None),
        ({"tools": ["a"]}, [call("a", error="down")], "expected a call to a"),
        ({"tools": ["a"]}, [call("a", error="down"), call("a")], None),
        ({"tools": ["a"]}, [call("a"), call("a", error="down")], "unexpected a"),
        ({"tools": ["a", "a"]}, [call("a")], "expected a call to a"),
        ({"tools": [{"name": "a", "args": {"x": 1}}]}, [call("a", x=2)], "a.x expected 1, got 2"),
        ({"tools": [{"name": "a", "args": {"x": 1}}]}, [call("a", x=1, y=2)], None),
        (
            {"tools": [{"name": "a", "args": {"x": 1}}], "exact_args": True},
            [call("a", x=1, y=2)],
            "a.y expected absent",
        ),
        (
            {"tools": [{"name": "a", "args": {"x": 1, "y": 1}}], "allow_tools": ["a"]},
            [call("a", x=1), call("a", y=1)],
            "absent",
        ),
        ({"tools": ["a", "b"]}, [call("b"), call("a")], None),
        ({"tools": ["a", "b"], "order": "in_order"}, [call("b"), call("a")], "expected the order a, b"),
    ],
)
def test_tool_usage(expect, calls, problem):
    found = problems(TOOL_GRADERS, calls, expect)
    assert problem in found[0] if problem else not found


def test_a_turn_sees_only_its_own_calls():
    case = Case(id="c", turns=[{"input": "1", "expect": {"tools": ["a"]}}, {"input": "2", "expect": {"tools": []}}])
    late = Transcript(case_id="c", turns=[Turn(input="1"), Turn(input="2", tool_calls=[call("a")])])
    assert [text[:6] for text in TOOL_GRADERS[0].problems(case, late)] == ["turn 1", "turn 2"]


@pytest.mark.parametrize(
    ("calls", "output", "problem"),
    [
        ([call("a", result=1)] * 3, "Done.", "repeated"),
        ([call("poll", result=n) for n in range(3)], "Done.", None),
        ([call("a", order_id="AB-123")], "Done.", None),
        ([call("a", order_id="AB-12")], "Done.", "came from nowhere"),
        ([call("a", result={"id": "Z999"}), call("b", order_id="Z999")], "Done.", None),
        ([call("a", error="down")], "All booked, no problem!", "does not say so"),
        ([call("a", error="down")], "Sorry, that failed.", None),
    ],
)
def test_reasoning(calls, output, problem):
    graders = [reasoning.LoopGrader(), reasoning.GroundedArgumentsGrader(), tool_errors.ToolErrorGrader()]
    found = problems(graders, calls, output=output, said="It is ab 123")
    assert problem in found[0] if problem else not found


def test_our_graders_run_in_the_librarys_experiment():
    cases = [LibraryCase(name=name, input="hi", expected_trajectory=[name]) for name in ("a", "b")]
    report = Experiment(cases=cases, evaluators=[TOOL_GRADERS[0]]).run_evaluations(
        lambda _: {"output": "x", "trajectory": ["a"]}
    )
    assert report.test_passes == [True, False]


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("return [EvaluationOutput(score=1, test_pass='shipped' in data.actual_output)]", "pass"),
        ("return [EvaluationOutput(score=0, test_pass=False)]", "fail"),
        ("return []", "inconclusive"),
        ("raise KeyError", "inconclusive"),
    ],
)
def test_a_users_evaluator_plugs_into_any_layer(project, body, outcome):
    imports = "from strands_evals.evaluators import Evaluator\nfrom strands_evals.types import EvaluationOutput\n"
    project.write("mine.py", f"{imports}class Mine(Evaluator):\n    def evaluate(self, data):\n        {body}\n")
    assert project.configure(layers={"reasoning": {"graders": ["mine:Mine"]}}).evaluate().verdict == outcome


@pytest.mark.parametrize(
    ("body", "code", "shown"),
    [
        ("def problems(self, case, transcript): return 'too long'", 1, "too long"),
        ("def problems(self, case, transcript): return None", 0, "PASS"),
        ("def problems(self, case, transcript): return False", 3, "not True or False"),
        ("def problems(self, case, transcript): return 0.0", 3, "or a score"),
        ("def problem(self, case, transcript): yield 'x'", 2, "needs a method"),
    ],
)
def test_a_users_grader_is_read_as_it_was_meant(project, body, code, shown):
    project.write("mine.py", f"from eval_pipeline.api import Grader\nclass Mine(Grader):\n    {body}\n")
    ran = project.configure(layers={"reasoning": {"graders": ["mine:Mine"]}}).cli("gate")
    assert ran.code == code and shown in ran.text
