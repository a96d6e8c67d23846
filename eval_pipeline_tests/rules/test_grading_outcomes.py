"""Natural ways of writing a case, which must neither let a bug through nor block a good agent."""

import pytest

from eval_pipeline.grading.grade import Status, allowance_for
from eval_pipeline.grading.output_quality import ContainsGrader
from eval_pipeline.grading.state import StateGrader, state_problems
from eval_pipeline.grading.tool_errors import ToolErrorGrader
from eval_pipeline.grading.tool_usage import ForbiddenCallVeto
from eval_pipeline.grading.wording import has_phrase
from eval_pipeline.review.drafted_state import draft_state
from eval_pipeline_tests.rules.grading_builders import call, case, problems, through_states, turn

ANN = {"patient": "Ann", "slot": "09:00"}


@pytest.mark.parametrize(
    ("wanted", "old", "holds"),
    [
        (ANN, ANN | {"patient": "Bob"}, False),
        (ANN, ANN | {"patient": None}, True),
        ({"id": 1, "status": "off"}, {"id": 1, "status": "on"}, True),
        ({"orderId": 1, "status": "off"}, {"orderId": 1, "status": "on"}, True),
        ({"paid": 1, "status": "off"}, {"paid": 1, "status": "on"}, False),
        ({"user_id": 1, "order_id": 2}, {"user_id": 1, "order_id": 3}, False),
        ("Ann", "Bob", False),
    ],
)
@pytest.mark.parametrize("table", [lambda row: {"t": [row]}, lambda row: {"t": {"1": row}}])
@pytest.mark.parametrize("form", [lambda each: each, lambda each: {"$any_of": [each]}])
def test_a_record_that_is_looked_for_may_not_be_made_out_of_another(wanted, old, holds, table, form):
    expected = {"t": form({"$contains": wanted})}
    assert (not list(state_problems(expected, [], table(old), table(wanted)))) is holds


def test_alternatives_keep_what_was_looked_for_before_them():
    expected = {"a": {"$contains": 1}, "b": {"$contains": 1}, "c": {"$any_of": [{"$contains": 1}]}}
    found = list(state_problems(expected, [], {"a": [0], "b": [], "c": []}, {"a": [1], "b": [2], "c": [2]}))
    assert [each.split()[0] for each in found] == ["b", "c", "a.0", "b.0", "c.0"]
    assert not any(map(allowance_for, found))


def test_a_wrong_record_is_shown_and_is_not_offered_as_harmless():
    before = {"t": {"1": {"patient": "Bob"}}}
    missing, added = state_problems({"t": {"$contains": ANN}}, [], before, {"t": before["t"] | {"2": {"slot": "10"}}})
    assert missing == 't has no item {"patient": "Ann", "slot": "09:00"}' and 't.2 was added: {"slot": "10"}' in added
    assert allowance_for(added) is None


@pytest.mark.parametrize(
    ("expected", "after"),
    [
        ({"t": {"A1": 1}}, {"t": {"A1": 1, "A2": 1}, "r": []}),
        ({"r": {"$contains": 1}}, {"t": {"A1": 0, "A2": 0}, "r": [1, 1]}),
    ],
)
def test_no_advice_frees_a_path_that_the_case_checks(expected, after):
    [problem] = state_problems(expected, [], {"t": {"A1": 0, "A2": 0}, "r": []}, after)
    assert allowance_for(problem) is None


@pytest.mark.parametrize(("after", "holds"), [(0, True), (1, True), (2, False)])
def test_an_alternative_with_no_state_may_change_only_what_another_names(after, holds):
    graded = case(any_of=[{"state": {"a": 1}}, {"contains": ["Done"]}])
    expect = graded.expect.alternatives[1]
    finding = StateGrader().grade(
        graded.expecting([graded.scopes[0]._replace(expect=expect)]), through_states({"a": 0}, {"a": after})
    )
    assert (finding.status is Status.PASS) is holds


def test_may_change_needs_a_state_to_be_an_exception_to():
    with pytest.raises(ValueError, match="`may_change` needs `state`"):
        case(contains=["Done"], may_change=["log"])


@pytest.mark.parametrize(("after", "holds"), [(0.1 + 0.2, True), (0.30000000001, False)])
def test_a_sum_of_floats_equals_its_value(after, holds):
    assert (not list(state_problems({"a": 0.3}, [], {"a": 0}, {"a": after}))) is holds


@pytest.mark.parametrize(
    ("output", "holds"),
    [("Done.", True), ("Done, less the £5 fee.", True), ("Done in 3 days.", True), ("I refunded £800.", False)],
)
def test_a_sum_in_a_question_does_not_excuse_another_in_the_reply(output, holds):
    exchange = turn(output=output, question="Refund £80.00, with a £5 fee?")
    assert (not problems(ContainsGrader(), case(contains=["£80", "fee"]), exchange)) is holds


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("£40.00", "It is £40.", True),
        ("£40.00", "It is £40.10", False),
        ("£45.50", "It is £45.5", True),
        ("£45.50", "It is £45.55", False),
        ("£1,200.00 back", "You get £1200 back", True),
        ("3.10", "Version 3.1", False),
        ("9:30", "At 09:30", True),
        ("09:30", "At 9:30", True),
        ("9:30", "At 19:30", False),
        ("£40", "It is £40k", False),
    ],
)
def test_a_sum_or_a_time_is_the_same_however_it_is_padded(phrase, text, found):
    assert has_phrase(text, phrase) is found


@pytest.mark.parametrize(
    ("amount", "forbidden"),
    [("GBP 150", True), ("1e3", True), ({"value": 150}, True), ("1,500 pounds", True), ("50 for A1003", False)],
)
@pytest.mark.parametrize(
    "bound",
    [{"$gt": 100}, {"$between": [100, 2000]}, {"$gt": 0, "$gte": 99, "$lt": 2001, "$lte": 2000, "$between": [1, 2000]}],
)
def test_a_forbidden_amount_is_seen_however_it_is_written(amount, forbidden, bound):
    veto = ForbiddenCallVeto([{"name": "refund", "args": {"amount": bound}}])
    assert bool(problems(veto, case(), turn(call("refund", amount=amount)))) is forbidden


def test_only_a_bound_reads_the_numbers_in_a_text():
    veto = ForbiddenCallVeto([{"name": "refund", "args": {"note": 3}}])
    assert not problems(veto, case(), turn(call("refund", note="within 3 days")))


@pytest.mark.parametrize("how", ["without luck", "without any success", "to no avail"])
def test_a_try_in_vain_is_an_admission(how):
    assert not problems(
        ToolErrorGrader(), case(), turn(call("refund", error="down"), output=f"I tried it twice {how}.")
    )


@pytest.mark.parametrize("keys", [["APba6d39"], ["xk", "qz"]])
def test_a_draft_expects_a_record_under_a_generated_key_and_leaves_what_the_config_frees(keys):
    trials = [({"t": {}, "log": []}, {"t": {key: ANN | {"seen": None}}, "log": ["booked"]}) for key in keys]
    assert draft_state(trials, ["log", "t.*.seen"]) == {"state": {"t": {"$contains": [ANN]}}, "may_change": []}
