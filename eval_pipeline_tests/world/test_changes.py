import copy
import json

from hypothesis import given
from hypothesis import strategies as st

from eval_pipeline.grading.state import state_problems
from eval_pipeline.review.drafted_state import draft_state
from eval_pipeline.world.changes import Bases, applied, differences

values = st.recursive(
    st.none() | st.integers(2, 4) | st.sampled_from(["x", "y"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["a", "b", "7"]), inner),
    max_leaves=12,
)
states = st.dictionaries(st.sampled_from("abc"), values)


@given(states, states, states)
def test_differences_rebuild_each_state_and_leave_the_first_as_it_was(first, second, third):
    kept = copy.deepcopy(first)
    stored = json.loads(json.dumps([*differences(first, second), *differences(second, third)]))
    assert applied(first, stored) == third and first == kept


@given(states, states)
def test_an_empty_expectation_holds_only_if_nothing_changed(before, after):
    assert (not list(state_problems({}, [], before, after))) == (before == after)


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
