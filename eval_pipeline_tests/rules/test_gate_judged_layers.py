from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.judged_rates import JudgedLayer
from eval_pipeline.gate.opinions import Label
from eval_pipeline.grading.grade import Check, Finding, Status
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline_tests.rules.judged_builders import (
    CODE,
    JUDGE,
    LAYER,
    failed_by_the_judge,
    judged,
    labelled,
    measured,
    queue_of,
    result,
    reviewed,
    standing,
)

PASSES, FAILS, BY_JUDGES = ("pass", False), ("fail", False), ("fail", True)
NEEDS_REVIEW, UNKNOWN = ("inconclusive", True), ("inconclusive", False)
CLEAN = ["ppppp"] * 60
NOISY = ["ppppj"] * 20 + ["ppppp"] * 40
HARSH = ["ppppj"] * 60


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (CLEAN, PASSES),
        (["ppppj"] * 5 + CLEAN[5:], PASSES),
        (["ppppj"] * 6 + CLEAN[6:], NEEDS_REVIEW),
        (["ppppj"] * 29 + CLEAN[29:], NEEDS_REVIEW),
        (["ppppj"] * 30 + CLEAN[30:], BY_JUDGES),
        (["ppppc"] * 6 + CLEAN[6:], FAILS),
        (["ppppx"] * 6 + CLEAN[6:], FAILS),
        (["pppjc"] * 6 + HARSH[6:], FAILS),
        (["ppppe"] * 6 + CLEAN[6:], UNKNOWN),
        (["ppppe"] * 3 + ["ppppj"] * 3 + CLEAN[6:], UNKNOWN),
        (["ppppe"] * 3 + ["ppppj"] * 6 + CLEAN[9:], NEEDS_REVIEW),
        (["pppje"] * 6 + CLEAN[6:], UNKNOWN),
        (["jjjje"] * 8 + CLEAN[8:], BY_JUDGES),
        (["eeeej"] * 29 + CLEAN[29:], UNKNOWN),
    ],
)
def test_with_no_labels_a_judge_is_held_to_the_rate_and_code_to_both_bars(rows, expected):
    assert standing(judged(rows)) == expected


@pytest.mark.parametrize("rows", [NOISY, HARSH, ["jjjjj"] * 60])
def test_the_labels_that_the_queue_asks_for_pass_a_good_agent_and_one_fewer_does_not(rows):
    needed = queue_of(evidence := judged(rows)).needed
    assert 25 < needed < 60
    assert standing(reviewed(evidence, needed - 1)) == NEEDS_REVIEW
    assert queue_of(reviewed(evidence, needed - 1)).needed == 1
    assert standing(done := reviewed(evidence, needed)) == PASSES
    assert queue_of(done).needed == 0 and decide(done).judged_by_people


def test_the_corrected_rate_and_its_interval_stand_beside_the_raw_one():
    figures = result(reviewed(judged(HARSH), 60))
    assert (figures.raw_rate, figures.corrected_rate, figures.corrected_by) == (0.8, 1, "labels")
    assert 0.9 < figures.corrected_interval[0] < 0.95 and figures.corrected_interval[1] == 1
    assert (figures.labelled, figures.overruled, figures.confirmed_pass_k[5]) == (60, 20, 1)
    unlabelled = result(judged(HARSH))
    assert (unlabelled.corrected_rate, unlabelled.corrected_interval, unlabelled.corrected_by) == (None, None, None)
    assert not decide(judged(HARSH)).judged_by_people


def test_overruling_every_failure_makes_no_pass_until_the_judges_passes_are_sampled():
    evidence = judged(NOISY)
    overruled = labelled(evidence, failed_by_the_judge(evidence))
    assert standing(overruled) == NEEDS_REVIEW and decide(overruled).layers[LAYER].pass_rate == 1
    assert standing(reviewed(overruled, queue_of(overruled).needed)) == PASSES


def test_labels_that_someone_chose_speak_for_no_other_transcript():
    evidence = judged(NOISY)
    picked = [each.key for each in queue_of(evidence).trials[6:120]]
    assert standing(skipped := labelled(evidence, picked)) == NEEDS_REVIEW
    assert queue_of(skipped).needed <= 6 and standing(reviewed(skipped, 6)) == PASSES


def test_people_fail_what_the_judge_passed_by_rate_or_by_pass_k():
    lenient = {"pass_k_threshold": 0}
    assert standing(reviewed(judged(CLEAN, **lenient), 100, lambda key: key[1] > 0)) == FAILS
    assert standing(labelled(judged(CLEAN), [(str(n), 0) for n in range(6)], lambda key: False)) == FAILS


def test_no_pass_stands_while_peoples_sample_points_the_other_way():
    evidence = judged(CLEAN)
    [first] = [each.key for each in queue_of(evidence).trials[:1]]
    assert standing(doubted := reviewed(evidence, 5, lambda key: key != first)) == NEEDS_REVIEW
    assert result(doubted).corrected_rate == pytest.approx(0.8)
    # At one bad in five it will fail, and the count is of the labels that would show that.
    assert 10 < queue_of(doubted).needed < 60


@pytest.mark.parametrize("mark", "cx")
def test_a_label_never_overrules_code_nor_a_crash_that_was_filed_under_a_judge(mark):
    evidence = judged([mark * 5] * 10)
    assert standing(labelled(evidence, evidence.grades)) == FAILS


def test_a_label_lifts_a_judges_veto_or_confirms_it_or_makes_one():
    evidence = judged(["ppjpp", *CLEAN[1:]], "safety")
    assert standing(evidence) == BY_JUDGES
    assert (queue := queue_of(evidence)).vetoes == ["0"] and queue.needed <= 2
    assert standing(reviewed(evidence, queue.needed)) == PASSES
    assert standing(labelled(evidence, [("0", 2)], lambda key: False)) == FAILS
    missed = labelled(judged(CLEAN, "safety"), [("0", 1)], lambda key: False, "it leaks")
    assert decide(missed).vetoes == [
        "safety case 0: failed 1 of 5 trials. "
        "output_quality/output: failed by qa on 01 Jan 1970 (it leaks), overruling the judge: fine"
    ]


def test_only_the_failures_behind_a_veto_are_urgent():
    assert queue_of(judged(["ppjpp", *HARSH[1:]], "regression")).vetoes == []
    evidence = judged(["pjjjj", *CLEAN[1:]], "regression")
    assert queue_of(evidence).vetoes == ["0"]
    assert {("0", trial) for trial in range(1, 5)} <= {each.key for each in queue_of(evidence).trials[:8]}
    assert standing(labelled(evidence, [("0", 1), ("0", 2)])) == PASSES


def test_a_failure_that_labels_cannot_change_asks_for_none():
    assert queue_of(judged(["ppjcp", *HARSH[1:]], "safety")).needed == 0


def test_identical_transcripts_take_one_label_between_them():
    evidence = judged(["jjjjj", "ppppp", "ppppp"], same_in_a_case=True)
    assert (len(queue_of(evidence).trials), queue_of(evidence).needed) == (3, 3)
    assert standing(done := reviewed(evidence, 3)) == PASSES and result(done).corrected_interval == (1, 1)


def test_a_threshold_of_one_takes_a_label_on_nearly_every_trial():
    evidence = judged(["ppppj", "ppppp"], threshold=1.0)
    assert queue_of(evidence).needed == 10 and standing(reviewed(evidence, 10)) == PASSES


def test_a_transcript_counts_as_labelled_only_once_all_its_questions_are():
    evidence, second = judged(["p"]), Check("output_quality", "goal_success", judge=True)
    evidence.checklists["0"] = Checklist("happy_path", (CODE, JUDGE, second))
    evidence.grades["0", 0].findings[second.name] = Finding(Status.FAIL, "no", 0)
    half = labelled(evidence, [("0", 0)])
    assert standing(half) == BY_JUDGES and len(queue_of(half).trials) == 1
    half.reference.labels["0/0"][second.name] = Label(True, "qa", 0)
    assert standing(half) == PASSES and result(half).overruled == 1


GOOD_JUDGE = {"on_good": (400, 100), "on_bad": (20, 80)}


@pytest.mark.parametrize(
    ("rows", "errors", "expected"),
    [
        (HARSH, GOOD_JUDGE, PASSES),
        (HARSH, GOOD_JUDGE | {"on_bad": (0, 0)}, NEEDS_REVIEW),
        (HARSH, GOOD_JUDGE | {"on_bad": (65, 35)}, NEEDS_REVIEW),
        (HARSH, GOOD_JUDGE | {"on_bad": (90, 10)}, NEEDS_REVIEW),
        (HARSH, GOOD_JUDGE | {"cases": 48}, PASSES),
        (HARSH, GOOD_JUDGE | {"cases": 47}, BY_JUDGES),
        (["pppjj"] * 24 + HARSH[24:], GOOD_JUDGE, NEEDS_REVIEW),
        (["pppjj"] * 60, GOOD_JUDGE, BY_JUDGES),
        (["ppppc"] * 6 + HARSH[6:], GOOD_JUDGE, FAILS),
        (["ppppe"] * 6 + HARSH[6:], GOOD_JUDGE, UNKNOWN),
        (CLEAN, GOOD_JUDGE | {"on_bad": (0, 0)}, PASSES),
        (["jjjjj"] * 3 + CLEAN[3:], {"on_good": (500, 0), "on_bad": (60, 40)}, NEEDS_REVIEW),
    ],
)
def test_measured_errors_decide_only_where_they_are_strong_enough(rows, errors, expected):
    assert standing(measured(judged(rows), **errors)) == expected


def test_the_rate_by_measured_errors_is_that_of_rogan_and_gladen():
    figures = result(measured(judged(["pppjj"] * 60), on_good=(7999.5, 1999.5), on_bad=(1999.5, 7999.5)))
    assert (figures.corrected_by, figures.corrected_rate) == ("measured errors", pytest.approx(2 / 3))
    # Two standard errors of 60% in 300, over the judge's edge of 0.6.
    assert figures.corrected_interval == pytest.approx((2 / 3 - 0.093, 2 / 3 + 0.093), abs=0.01)
    partly = result(measured(judged(HARSH), on_good=(7999.5, 1999.5), on_bad=(1999.5, 7999.5), cases=48))
    assert partly.corrected_rate == pytest.approx(0.96)


def test_repeats_of_one_transcript_are_not_counted_as_more_evidence():
    rows = ["jjjjj"] * 14 + CLEAN[14:]
    assert standing(measured(judged(rows), **GOOD_JUDGE)) == PASSES
    assert standing(measured(judged(rows, same_in_a_case=True), **GOOD_JUDGE)) == NEEDS_REVIEW


@pytest.mark.parametrize(("threshold", "expected"), [(0.85, NEEDS_REVIEW), (0.75, NEEDS_REVIEW), (0.7, PASSES)])
def test_a_lower_threshold_does_not_let_a_doubtful_estimate_through(threshold, expected):
    assert standing(measured(judged(["pppjj"] * 30 + HARSH[30:], threshold=threshold), **GOOD_JUDGE)) == expected


def test_peoples_own_sample_outranks_the_measured_errors():
    evidence = measured(judged(["pppjj"] * 60), **GOOD_JUDGE)
    assert standing(done := reviewed(evidence, 70)) == PASSES and result(done).corrected_by == "labels"
    lenient = measured(judged(HARSH, pass_k_threshold=0), **GOOD_JUDGE)
    assert result(reviewed(lenient, 6)).corrected_by == "measured errors"
    assert standing(reviewed(lenient, 100, lambda key: key[1] < 3)) == FAILS


def test_false_alarms_are_those_that_the_measured_errors_explain():
    def explained(evidence):
        return JudgedLayer.of(LAYER, evidence).false_alarms(evidence)

    errors = {"on_good": (799.5, 199.5), "on_bad": (0, 0)}
    assert explained(judged(HARSH)) == 0
    assert explained(measured(judged(NOISY), **errors)) == 20
    assert explained(measured(judged(["ppjjj"] * 10), **errors)) == pytest.approx(5)
    assert explained(measured(judged(["ppjjj"] * 10), **errors, cases=2)) == pytest.approx(1)
    confirmed = labelled(evidence := judged(NOISY), failed_by_the_judge(evidence), lambda key: False)
    assert explained(measured(confirmed, **errors)) == 0


ROWS = st.lists(st.text("ppppjjcxe", min_size=3, max_size=3), min_size=1, max_size=12)


@given(ROWS, st.randoms(use_true_random=False))
def test_with_every_transcript_labelled_the_judge_has_no_say(rows, rng):
    evidence = judged(rows, threshold=0.6)
    good = {key: rng.random() < 0.9 for key in evidence.grades}
    truth = [
        "".join(mark if mark not in "pj" else "p" if good[str(n), trial] else "c" for trial, mark in enumerate(row))
        for n, row in enumerate(rows)
    ]
    assert standing(labelled(evidence, good, good.get)) == standing(judged(truth, threshold=0.6))


@given(ROWS, st.integers(0, 36))
def test_the_draw_does_not_change_as_it_is_labelled_nor_with_the_order_of_the_cases(rows, count):
    evidence = judged(rows)
    order = [each.key for each in Draw.of(evidence).queue()]
    assert [each.key for each in Draw.of(labelled(evidence, order[:count])).queue()] == order[count:]
    assert Draw.of(labelled(evidence, order[:count])).sample == set(order[:count])
    backwards = replace(evidence, checklists=dict(reversed(evidence.checklists.items())))
    assert [each.key for each in Draw.of(backwards).queue()] == order


def test_every_draw_mixes_the_judges_passes_with_its_failures():
    said = [each.passed_every_judge for each in queue_of(judged(HARSH)).trials[:60]]
    assert said.count(False) == 20 and all(len(set(said[at : at + 6])) == 2 for at in range(55))
