"""The rules for `state` in docs/worlds.md."""

import pytest

from eval_pipeline.grading.grade import Allowance
from eval_pipeline.grading.state import StateGrader, is_under, state_problems
from eval_pipeline_tests.rules.grading_builders import case, through_states

OLD, NEW, GONE = {"id": 1, "sum": 5}, {"id": 2, "sum": 40}, {"$absent": True}
UNNAMED = ", which the case does not name"


@pytest.mark.parametrize(
    ("expected", "before", "right", "wrong"),
    [
        (2, 1, [2], [1, 3, {}, [2]]),
        ({"$lt": 60}, 70, [59], [60, [], {}]),
        ({"a": 2}, {"a": 1, "b": 1}, [{"a": 2, "b": 1}], [{"a": 2}, {"a": 2, "b": 2}, {"a": 2, "b": 1, "c": {}}, 2]),
        ({"a": GONE}, {"a": OLD, "b": 1}, [{"b": 1}], [{"a": OLD, "b": 1}, {"a": None, "b": 1}, {}]),
        ({"a": None}, {}, [{"a": None}], [{}]),
        ({"7": 1}, {}, [{"7": 1}], [{}]),
        ({}, OLD, [{}], [OLD, []]),
        ([], [OLD], [[]], [[OLD], {}]),
        ([NEW], [], [[NEW]], [[], [NEW, NEW], [NEW | {"note": "x"}], [OLD], {"0": NEW}]),
        ([NEW], [OLD, NEW, OLD], [[NEW]], [[OLD, NEW]]),
        ({"a": [1], "b": []}, {"a": [1, 2], "b": [3]}, [{"a": [1], "b": []}], []),
        ([{"a": 1}], [{"a": 1, "b": [1, 2]}], [], [[{"a": 1, "b": [1]}]]),
        ([1, 2], [], [[1, 2]], [[2, 1], "12"]),
        ({"1": {"sum": 6}}, [NEW, OLD], [[NEW, OLD | {"sum": 6}]], [[NEW], [NEW | {"sum": 6}, OLD | {"sum": 6}]]),
        ({"0": "b"}, ["a", "b"], [], [["b"]]),
        ({"1": None}, [0], [[0, None]], [[0]]),
        ({"1": GONE}, [0], [[0]], [[0, 1]]),
        ({"x": 1}, [], [], [[1]]),
        ({"$contains": NEW}, [OLD], [[OLD, NEW], [NEW, OLD]], [[OLD], [OLD, NEW, NEW], [OLD, NEW | {"x": 1}], 5]),
        ({"$contains": NEW}, [NEW], [[NEW, NEW]], [[NEW, NEW, NEW]]),
        ({"$contains": NEW}, [OLD, NEW], [], [[NEW]]),
        ({"$contains": NEW}, {"r1": OLD}, [{"r1": OLD, "r2": NEW}], [{"r2": NEW}, {"r1": OLD, "r2": NEW, "r3": NEW}]),
        ({"$contains": [1, 2]}, [], [[2, 1]], [[1], [1, 2, 3]]),
        ({"$contains": 1, "$not": {"$contains": 2}}, [3], [[3, 1]], [[3], [3, 1, 4]]),
        ({"$contains": 1, "$not": {"$contains": 2}}, [2], [], [[2, 1]]),
        ({"$contains": "b"}, "", ["abc"], ["a"]),
        ({"$optional": {"a": 2}}, {"a": 1, "b": 1}, [{"a": 2, "b": 1}], [{"a": 1, "b": 1}, {"a": 2, "b": 2}]),
        ({"$optional": {"$contains": 1}}, [], [[1]], [[1, 1]]),
        ({"$any_of": [[], {"$contains": NEW}]}, [], [[], [NEW]], [[OLD], [NEW, NEW]]),
        ({"$any_of": [{"a": 1}, {"a": 1, "b": 2}]}, {"a": 1}, [{"a": 1}, {"a": 1, "b": 2}], [{"a": 1, "b": 3}]),
        ({"$any_of": [[1], [2]]}, [1, 2], [[1], [2]], [[1, 2], []]),
        ({"$any_of": [1, 2]}, 0, [1, 2], [0]),
        ({"$not": {"$contains": 2}}, [1], [[1]], [[1, 2], [1, 3], []]),
        ({"$not": {"$contains": 2}}, [2], [], [[2]]),
        ({"$not": "open"}, "open", ["shut"], ["open"]),
    ],
)
def test_each_named_value_holds_and_nothing_else_changes(expected, before, right, wrong):
    def holds(after, beside=0):
        return not list(state_problems({"it": expected}, [], {"it": before, "z": 0}, {"it": after, "z": beside}))

    assert list(filter(holds, right + wrong)) == right
    assert not any(holds(each, beside=1) for each in right)


def test_alternatives_keep_what_was_read_before_them():
    expected, before = {"a": [1], "b": {"$any_of": [[2]]}}, {"a": [1, 0], "b": []}
    assert not list(state_problems(expected, [], before, {"a": [1], "b": [2]}))
    assert list(state_problems(expected, [], before, {"a": [1, 0], "b": [2]})) == ["a expected [1], got [1, 0]"]


def test_a_record_that_is_found_does_not_excuse_a_wrong_value_before_it():
    state = {"a": 0, "b": [1]}
    assert list(state_problems({"a": 1, "b": {"$contains": 1}}, [], state, state)) == ["a expected 1, got 0"]


def test_no_change_may_be_one_of_the_alternatives():
    expected = {"$any_of": [{}, {"a": 1}]}
    assert [not list(state_problems(expected, [], {"a": 0}, {"a": n})) for n in range(3)] == [True, True, False]


@pytest.mark.parametrize(
    ("pattern", "path", "covered"),
    [
        ("log", ["log", 0, "at"], True),
        ("log", ["logins"], False),
        ("log", ["a", "log"], False),
        ("a.b", ["a"], False),
        ("a.*.at", ["a", 3, "at"], True),
        ("a.*.at", ["a", 3, "b", "at"], False),
        ("a.*_at", ["a", "made_at"], True),
        ("users.a@b.c", ["users", "a@b.c"], True),
    ],
)
def test_a_path_covers_all_that_is_under_it(pattern, path, covered):
    assert is_under(path, ["other", pattern]) is covered


@pytest.mark.parametrize(
    ("expected", "before", "after", "problem", "allowed_by"),
    [
        ({}, {"a": 1}, {"a": 2}, "a changed from 1 to 2", "a"),
        ({}, 1, 2, "the state changed from 1 to 2", "the state"),
        ({}, {}, {"a": [1]}, "a was added: [1]", "a"),
        ({}, {"a": [1]}, {"a": [1, 2]}, "a.1 was added: 2", "a"),
        ({}, {"s3": {"A1": 1}}, {"s3": {}}, "s3.A1 was removed: 1", "s3.*"),
        ({}, {"a": {"b@c": {"d": 1}}}, {"a": {"b@c": {"d": 2}}}, "a.b@c.d changed from 1 to 2", "a.*.d"),
        ({}, {"a": {"b": {}}}, {"a": {"b": {"c": {"d": 1, "e": 2}}}}, 'a.b.c was added: {"d": 1, "e": 2}', "a.b"),
        ({"a": [{"id": 1}]}, {"a": []}, {"a": [OLD]}, "a.0.sum was added: 5", "a.*.sum"),
    ],
)
def test_a_change_that_is_not_named_says_what_would_allow_it(expected, before, after, problem, allowed_by):
    found = [(each, each.allowance) for each in state_problems(expected, [], before, after)]
    assert found == [(problem + UNNAMED, Allowance("may_change", allowed_by))]


def test_a_missing_value_is_shown_as_absent():
    assert list(state_problems({"a": {"b": 1}}, [], {"a": {}}, {"a": {}})) == ["a.b expected 1, got absent"]


@pytest.mark.parametrize(
    ("graded", "free", "reason"),
    [
        (case({"state": {"a": 1}}, {"state": {"b": 1}}, state={"a": 1, "b": 1}), [], ""),
        (case({"contains": ["x"]}, {"state": {}}), [], f"turn 2: b was added: 1{UNNAMED}"),
        (case({"state": {"a": 1}, "may_change": ["b"]}, {"state": {}}), [], f"turn 2: b was added: 1{UNNAMED}"),
        (case({}, {}, state={"b": 1}), [], f"a was added: 1{UNNAMED}"),
        (case({}, {}, state={"b": 1}), ["a"], ""),
        (case({}, {"state": {}}, may_change=["b"]), [], ""),
        (case({}, {"state": {}, "may_change": ["b"]}), [], ""),
    ],
)
def test_a_turn_sees_its_own_changes_and_a_case_sees_all(graded, free, reason):
    finding = StateGrader(free).grade(graded, through_states({}, {"a": 1}, {"a": 1, "b": 1}))
    assert (finding.reason, bool(finding.allowances)) == (reason, bool(reason))
