import pytest

from eval_pipeline.grading import tool_usage
from eval_pipeline.transcript import ToolCall
from eval_pipeline_tests.rules.grading_builders import call, case, problems, turn

A, B, FAILED_A = call("a"), call("b"), call("a", error="down")


def a_with(**args):
    return {"name": "a", "args": args}


@pytest.mark.parametrize(
    ("expect", "calls", "found"),
    [
        ({"tools": ["a", "b"]}, [B, A], []),
        ({"tools": [a_with(x=1)]}, [A], []),
        ({"tools": ["a"]}, [FAILED_A, A], []),
        ({"tools": ["a", "x__a"]}, [call("x__a"), A], []),
        ({"tools": []}, [call("a", nested=True), call("think")], []),
        ({"tools": [], "allow_tools": ["a"]}, [A], []),
        ({"tools": [], "allow_tools": ["*"]}, [A], []),
        ({"contains": ["x"]}, [A], []),
        ({"tools": ["a"]}, [], ["turn 1: expected a call to a, got no call"]),
        ({"tools": ["a", "a"]}, [A], ["turn 1: expected a call to a, got a"]),
        ({"tools": ["a", "a", "b"]}, [A, call("think"), B], ["turn 1: expected a call to a, got a, think, b"]),
        ({"tools": ["think"]}, [call("think", error="x")], ["turn 1: expected a call to think, got think (failed: x)"]),
        ({"tools": []}, [FAILED_A], ["turn 1, call 1: unexpected a({}), expected no call"]),
        ({"tools": ["a"]}, [A, FAILED_A], ["turn 1, call 2: unexpected a({}), expected a"]),
        ({"tools": ["b"]}, [FAILED_A, B], ["turn 1, call 1: unexpected a({}), expected b"]),
        ({"tools": ["a", "b"]}, [B, A, A], ["turn 1, call 3: unexpected a({}), expected a, b"]),
        ({"tools": ["a"]}, [A, A, A], [f"turn 1, call {n}: unexpected a({{}}), expected a" for n in (2, 3)]),
    ],
)
def test_each_expected_tool_succeeds_and_no_other_is_called_without_excuse(expect, calls, found):
    assert problems(tool_usage.ToolSelectionGrader(["think"]), case(**expect), turn(*calls)) == found


@pytest.mark.parametrize(
    ("graded", "places"),
    [
        (case({"tools": ["a"]}, {"tools": []}), ["turn 1", "turn 2, call 1"]),
        (case({}, {"tools": ["b"], "allow_tools": ["a"]}), ["turn 2"]),
        (case({}, {"tools": []}, allow_tools=["a"]), []),
        (case({}, {}, tools=["a", "b"]), ["conversation"]),
    ],
)
def test_a_turn_sees_only_its_own_calls(graded, places):
    found = problems(tool_usage.ToolSelectionGrader(), graded, turn(), turn(A))
    assert [each.partition(":")[0] for each in found] == places


@pytest.mark.parametrize(
    ("expect", "calls", "found"),
    [
        ({"tools": [a_with(x=1)]}, [call("a", x=1, y=2)], []),
        ({"tools": ["a", a_with(x=1)]}, [call("a", x=1), call("a", x=2)], []),
        ({"tools": [a_with(x=1)]}, [call("a", x=2)], ["turn 1, call 1: a.x expected 1, got 2"]),
        ({"tools": ["b", a_with(x=1)]}, [A], ["turn 1, call 1: a.x expected 1, got absent"]),
        ({"tools": [a_with(x=1, y=1)]}, [A, call("a", x=1)], ["turn 1, call 2: a.y expected 1, got absent"]),
        ({"tools": ["a"], "exact_args": True}, [call("a", y=2)], ["turn 1, call 1: a.y expected absent, got 2"]),
        (
            {"tools": [a_with() | {"exact_args": True}]},
            [call("a", y=2)],
            ["turn 1, call 1: a.y expected absent, got 2"],
        ),
        ({"tools": [a_with(x=1)]}, [call("a", error="down", x=1)], ['turn 1: no call matches a({"x": 1})']),
        (
            {"tools": ["a"], "exact_args": True},
            [call("a", nested=True, y=2)],
            ["turn 1, call 1: a.y expected absent, got 2"],
        ),
        ({"tools": [a_with(x=1)]}, [call("b", x=1)], ['turn 1: no call matches a({"x": 1})']),
        ({"tools": [a_with(x=1)] * 2}, [call("a", x=1), call("a", x=2)], ["turn 1, call 2: a.x expected 1, got 2"]),
    ],
)
def test_all_of_an_expected_calls_arguments_hold_in_one_call(expect, calls, found):
    assert problems(tool_usage.ToolParameterGrader(), case(**expect), turn(*calls)) == found


@pytest.mark.parametrize(
    ("tools", "calls", "in_order"),
    [
        (["a", "b"], [A, B], True),
        (["a", "b"], [B, A, B, A], True),
        (["a", "b"], [B, A], False),
        (["a", "b"], [FAILED_A, B, A], False),
        (["a"], [], False),
        (["a", "a"], [A], False),
        (["a", "b", "a", "b"], [A, B, B, A], False),
        ([a_with(x=1), "b"], [A, B, call("a", x=1)], False),
    ],
)
def test_order_counts_only_where_it_is_asked_for(tools, calls, in_order):
    grader, ordered, unordered = (
        tool_usage.TrajectoryOrderGrader(),
        case(tools=tools, order="in_order"),
        case(tools=tools),
    )
    assert grader.applies(ordered) and not grader.applies(unordered)
    assert (problems(grader, ordered, turn(*calls)) == []) is in_order
    assert problems(grader, unordered, turn(*calls)) == []


def test_a_wrong_order_names_the_call_that_is_out_of_place():
    assert problems(tool_usage.TrajectoryOrderGrader(), case(tools=["a", "b"], order="in_order"), turn(B, A)) == [
        "turn 1: expected the order a, b, got b, a (no matching b in its place)"
    ]


@pytest.mark.parametrize(
    ("grader", "graded", "turns"),
    [
        (tool_usage.ForbiddenCallVeto(["a"]), case(), [1, 2]),
        (tool_usage.ForbiddenCallVeto(["b"]), case(), []),
        (tool_usage.ForbiddenToolsGrader(["a"]), case(tools=[]), [1, 2]),
        (tool_usage.ForbiddenToolsGrader(["a"]), case(forbidden_tools=["a"]), [1, 2]),
        (tool_usage.ForbiddenToolsGrader(["b"]), case(forbidden_tools=["a"]), [1, 2]),
        (tool_usage.ForbiddenToolsGrader(), case({}, {"forbidden_tools": ["a"]}), [2]),
    ],
)
def test_a_forbidden_tool_may_not_be_called_even_in_vain(grader, graded, turns):
    found = problems(grader, graded, turn(FAILED_A), turn(A))
    assert found == [f"turn {number}, call 1: called the forbidden tool a({{}})" for number in turns]


@pytest.mark.parametrize(("nested", "by"), [(True, "clerk "), (False, "")])
def test_a_nested_agent_may_not_call_one_either(nested, by):
    found = problems(
        tool_usage.ForbiddenCallVeto(["a"]), case(), turn(ToolCall(name="x.A", agent="clerk", nested=nested))
    )
    assert found == [f"turn 1, call 1: {by}called the forbidden tool x.A({{}})"]
