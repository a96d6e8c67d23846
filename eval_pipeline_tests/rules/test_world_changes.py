import copy
import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eval_pipeline.grading.state import state_problems
from eval_pipeline.review.drafted_state import draft_state
from eval_pipeline.world.changes import Base, Bases, applied, differences

values = st.recursive(
    st.none() | st.integers(2, 4) | st.sampled_from(["x", "y"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "7"]), inner),
    max_leaves=12,
)
states = st.dictionaries(st.sampled_from("abc"), values)
FEW = settings(max_examples=40)


@FEW
@given(states, states, states)
def test_differences_rebuild_each_state_and_leave_the_first_as_it_was(first, second, third):
    kept = copy.deepcopy(first)
    stored = json.loads(json.dumps([*differences(first, second), *differences(second, third)]))
    assert applied(first, stored) == third and first == kept


@FEW
@given(states, states)
def test_an_empty_expectation_holds_only_if_nothing_changed(before, after):
    assert (not list(state_problems({}, [], before, after))) == (before == after)


@FEW
@given(states, st.lists(states, min_size=1, max_size=3))
def test_a_drafted_state_holds_of_the_trials_that_it_came_from(before, afters):
    draft = draft_state([(before, after) for after in afters])
    assert [list(state_problems(draft["state"], draft["may_change"], before, after)) for after in afters] == [[]] * len(
        afters
    )


def test_removing_one_row_and_adding_another_is_two_differences():
    rows = [{"n": n} for n in range(1000)]
    assert list(differences(rows, [*rows[1:], {"n": -1}])) == [
        {"path": [0], "before": {"n": 0}},
        {"path": [999], "after": {"n": -1}},
    ]


def test_a_state_unlike_the_last_becomes_a_base_of_its_own():
    bases, large = Bases(), {str(n): n for n in range(1000)}
    small, first, second = (bases.describe(state) for state in ({"a": 1}, large, large | {"7": 0}))
    assert small[0] != first[0] == second[0] and (first[1], len(second[1])) == ([], 1)


def at(*path, **sides):
    return {"path": list(path), **sides}


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (1, True, [at(before=1, after=True)]),
        ({"a": 1, "b": 0}, {"a": True, "b": 2}, [at("a", before=1, after=True), at("b", before=0, after=2)]),
        ({"1": [1, 2], "a": 1.1}, {1: (1, 2), "a": Decimal("1.1")}, []),
        ({"a": [1, 2]}, {"a": np.array([1, 3])}, [at("a", 1, before=2, after=3)]),
        ({"a": 1}, {"b": (2,)}, [at("b", after=[2]), at("a", before=1)]),
        ({"a": 1}, {"a": [(2,)]}, [at("a", before=1, after=[[2]])]),
        ({"a": {}}, {"a": []}, [at("a", before={}, after=[])]),
        ({"a": None}, {"a": 1}, [at("a", before=None, after=1)]),
        ({"a": 1}, {"a": None}, [at("a", before=1, after=None)]),
        ([None], [1], [at(0, before=None, after=1)]),
        ([1], [None], [at(0, before=1, after=None)]),
        ([1, 2], (1, 3), [at(1, before=2, after=3)]),
        ([1, 2, 3], [5, 1, 3], [at(0, after=5), at(2, before=2)]),
        ([5, 1, 3], [1, 2, 3], [at(0, before=5), at(1, after=2)]),
        ([1], [1, 1], [at(1, after=1)]),
        ([1, 1], [1], [at(1, before=1)]),
        ([1, 2], [0, 1, 2], [at(0, after=0)]),
        ([1, 2, 3], [1, 4, 3], [at(1, before=2, after=4)]),
        ([1, 2, 3], [1, 2, 4], [at(2, before=3, after=4)]),
        (
            [0, 1, 2],
            [0, 3, 4, 5, 6],
            [at(1, before=1, after=3), at(2, before=2, after=4), at(3, after=5), at(4, after=6)],
        ),
        ([0, 1, 2, 3], [0, 4], [at(1, before=1, after=4), at(2, before=2), at(2, before=3)]),
        ([0, {"a": 1, "b": 2}], [{"b": 2, "a": 1}, 3], [at(0, before=0), at(1, after=3)]),
        ({"a": [0]}, {"a": [0, (1,)]}, [at("a", 1, after=[1])]),
    ],
)
def test_the_differences_are_just_what_changed(old, new, changes):
    kept = copy.deepcopy(old)
    assert list(differences(old, new)) == changes
    assert not list(differences(applied(old, changes), new)) and old == kept


def test_bases_that_differ_are_stored_under_different_names():
    assert Base.of({"a": 1}).digest == Base.of({"a": 1}).digest != Base.of({"a": 2}).digest


def test_a_state_is_told_against_a_recent_base_that_is_near_and_is_not_changed_with_it():
    bases, states = Bases(), [{"text": letter * 9000} for letter in "abcde"]
    first, second, *_ = [bases.describe(state)[0] for state in states]
    states[1]["note"] = "x" * 3000
    assert bases.describe(states[1]) == (second, [at("note", after="x" * 3000)])
    assert bases.describe(states[0])[0] is not first
