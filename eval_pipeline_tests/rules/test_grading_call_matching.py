"""Optional calls, failing calls and forbidden arguments, by example and against brute force."""

from itertools import product

import pytest
import scipy.optimize  # noqa: F401 (loaded once here, or else again by every mutant)
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_pipeline.grading import tool_usage
from eval_pipeline.grading.call_matching import first_out_of_order, match_calls
from eval_pipeline.grading.grade import Allowance
from eval_pipeline.suite.expectations import Expect
from eval_pipeline_tests.rules.grading_builders import call, case, problems, transcript, turn

GRADERS = (tool_usage.ToolSelectionGrader, tool_usage.ToolParameterGrader, tool_usage.TrajectoryOrderGrader)


def args_in(word):
    return {"x": int(word[1])} if word[1:2].isdigit() else {}


def wanted(words):
    """In `a1?!`, the tool is a, its argument is 1, `?` makes it optional and `!` means that it fails."""
    return [{"name": w[0], "args": args_in(w), "optional": "?" in w, "error": "!" in w} for w in words.split()]


def made(words):
    return [call(word[0], error="down" if "!" in word else None, **args_in(word)) for word in words.split()]


@pytest.mark.parametrize(
    ("tools", "allowed", "right", "wrong"),
    [
        ("a? b", "", ["b", "a b", "a! b", "a! a b", "b a!"], ["", "a", "b a", "a a b", "a! b a"]),
        ("a1?", "", ["", "a1", "a2! a1"], ["a2", "a1 a2"]),
        ("a1?", "a", ["a2"], []),
        ("a1? a2?", "", ["a2", "a1 a2"], ["a1 a1", "a2 a1"]),
        ("a? a", "", ["a", "a a"], ["a!", "a a a"]),
        ("a? a? b", "", ["a! a a b"], ["a a! b a"]),
        ("a!", "", ["a!", "a! a!"], ["", "a", "a! a", "a! b!"]),
        ("a1!", "", ["a1!"], ["a2!", "a1"]),
        ("a! a", "", ["a! a"], ["a a!", "a! a!"]),
        ("a?!", "", ["", "a!"], ["a"]),
        ("a?! b", "", ["a! b"], ["b a!"]),
        ("a? b", "a", ["b a"], []),
        ("a b", "a", ["a b a"], ["b a"]),
        ("a? b? c", "a", ["a b c", "b c a"], ["c b", "a c b"]),
    ],
)
def test_optional_and_failing_calls_in_order(tools, allowed, right, wrong):
    graded = case(tools=wanted(tools), order="in_order", allow_tools=allowed.split())

    def passes(calls):
        return not any(problems(grader(), graded, turn(*made(calls))) for grader in GRADERS)

    assert list(filter(passes, right + wrong)) == right


def sequences(*parts):
    return st.lists(st.sampled_from(["".join(each) for each in product(*parts)]), max_size=4).map(" ".join)


EXPECTATIONS = sequences("aab", ["", "1"], ["", "?", "?", "!", "?!"]).map(lambda each: Expect(tools=wanted(each)))
CALLS = sequences("aab", "12", ["", "", "!"]).map(made)


def assignments(tools, calls):
    """Every way to give expected calls a call each of their own."""

    def fits(tool, one):
        outcome = bool(one.error) if tool.error else tool.optional or not one.error
        return outcome and tool.name == one.name and tool.args.items() <= one.args.items()

    for picks in product(*([None, *(at for at, one in enumerate(calls) if fits(tool, one))] for tool in tools)):
        pairs = {at: pick for at, pick in enumerate(picks) if pick is not None}
        if len(set(pairs.values())) == len(pairs):
            yield pairs


@settings(max_examples=150, derandomize=True)
@given(EXPECTATIONS, CALLS)
def test_no_assignment_is_better_than_the_one_chosen(expect, calls):
    def merit(pairs):
        required = sum(not expect.tools[at].optional for at in pairs)
        return required, len(pairs), sum(not calls[each].error for each in pairs.values())

    every, chosen = list(assignments(expect.tools, calls)), match_calls(expect, calls, ()).pairs
    assert chosen in every and merit(chosen) == max(map(merit, every))


@settings(max_examples=150, derandomize=True)
@given(EXPECTATIONS, CALLS, st.sampled_from([(), ("a",), ("b",)]))
def test_calls_are_in_order_if_a_fullest_assignment_is(expect, calls, allowed):
    def needs_a_place(tool, one):
        return not tool.optional or (one.name not in allowed and bool(one.error) == tool.error)

    required = {at for at, tool in enumerate(expect.tools) if not tool.optional}
    whole = [
        list(pairs.values())
        for pairs in assignments(expect.tools, calls)
        if required <= pairs.keys() and all(needs_a_place(expect.tools[at], calls[pairs[at]]) for at in pairs)
    ]
    in_order = any(each == sorted(each) and len(each) == max(map(len, whole)) for each in whole)
    assert (first_out_of_order(expect, calls, allowed) is None) is in_order


@pytest.mark.parametrize(
    ("calls", "allowed_by"),
    [
        (["pay", "think", "think", "get_a"], ["think", "get_a"]),
        (["pay", "get_b", "get_b"], ["get_b"]),
        (["pay", "pay", "think"], []),
        (["think"], []),
    ],
)
def test_allowing_a_tool_is_offered_only_where_that_would_safely_pass(calls, allowed_by):
    graded = case(tools=["pay", {"name": "get_b", "optional": True}])
    finding = tool_usage.ToolSelectionGrader().grade(graded, transcript(turn(*map(call, calls))))
    assert finding.status == "fail"
    assert finding.allowances == tuple(Allowance("allow_tools", each) for each in allowed_by)


def test_a_call_that_was_meant_to_fail_is_named_so():
    found = problems(tool_usage.ToolSelectionGrader(), case(tools=wanted("a!")), turn())
    assert found == ["turn 1: expected a failed call to a, got no call"]


@pytest.mark.parametrize(
    ("args", "forbidden", "free"),
    [
        ({"x": {"$gt": 100}}, [{"x": 101}, {"x": "£150", "y": 1}], [{"x": 100}, {}]),
        ({"x": 100}, [{"x": 100}, {"x": "100"}], [{"x": "10"}]),
        ({"x": "100"}, [{"x": "100"}], [{"x": "10"}]),
        ({"x": {"$between": [1, 5]}}, [{"x": "3"}], [{"x": "6"}]),
        ({"x": {"$not": 5}}, [{"x": 6}, {"x": "6"}, {}], [{"x": 5}, {"x": "5"}]),
        ({"x": {"$absent": True}}, [{}], [{"x": None}]),
        ({"x": 1, "y": 2}, [{"x": 1, "y": 2}], [{"x": 1, "y": 3}]),
        ({"x": {"y": 1}}, [{"x": {"y": 1, "z": 2}}], [{"x": {"y": 2}}]),
    ],
)
def test_a_call_may_be_forbidden_only_with_some_arguments(args, forbidden, free):
    entries, seen = [{"name": "a", "args": args}], turn(*(call("a", **each) for each in forbidden + free))
    graded = case(forbidden_tools=entries)
    for grader in (tool_usage.ForbiddenToolsGrader(), tool_usage.ForbiddenCallVeto(graded.expect.forbidden_tools)):
        places = [each.partition(":")[0] for each in problems(grader, graded, seen)]
        assert places == [f"turn 1, call {at + 1}" for at in range(len(forbidden))]


@pytest.mark.parametrize("words", ["a", "a?", "a a", "a? a?", "a a?"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_agents_own_call_is_matched_before_a_nested_one(words, step):
    calls = [call("a", nested=True), call("a", nested=True), *made(words.replace("?", ""))][::step]
    matching = match_calls(Expect(tools=wanted(words)), calls, ())
    assert matching.extra == matching.missing == []


def test_a_nested_call_that_failed_can_be_the_one_that_was_meant_to():
    assert match_calls(Expect(tools=wanted("a?! a?!")), [call("a", error="down", nested=True)] * 2, ()).unmatched == []
