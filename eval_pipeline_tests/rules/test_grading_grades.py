import pytest

from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.grading.grade import Check, Finding, Measures, Status, TrialGrades, combine, failed_if, merge_grades
from eval_pipeline.models.usage import Usage
from eval_pipeline_tests.rules.grading_builders import catalogue

PASS, FAIL, ERROR, NOT_APPLICABLE = Status
FINISHED, STOPPED = Measures((), Usage()), Measures((), Usage(), error="throttled")


def grades(session="first", measures=FINISHED, judge_usage=None, **statuses):
    findings = {f"layer/{name}": Finding(status) for name, status in statuses.items()}
    return TrialGrades(
        case_id="c", trial=0, session_id=session, findings=findings, measures=measures, judge_usage=judge_usage
    )


@pytest.mark.parametrize(
    ("findings", "combined"),
    [
        ([Finding(PASS, "a", 1), Finding(ERROR, "b"), Finding(FAIL, "c")], Finding(FAIL, "c")),
        ([Finding(PASS), Finding(ERROR, "b")], Finding(ERROR, "b")),
        ([Finding(PASS, "a", 1), Finding(PASS), Finding(PASS, "b", 0.8)], Finding(PASS, "a; b", 0.8)),
        ([Finding(NOT_APPLICABLE), Finding(PASS)], Finding(PASS)),
        ([], Finding(NOT_APPLICABLE, "there was nothing to grade")),
    ],
)
def test_the_worst_finding_decides(findings, combined):
    assert combine(findings) == combined


@pytest.mark.parametrize(
    ("found", "finding"),
    [
        ("", Finding(PASS)),
        ("abcde", Finding(FAIL, "a; b; c; d; e")),
        ("abcdef", Finding(FAIL, "a; b; c; d; e; and 1 more")),
    ],
)
def test_any_problem_fails_and_five_are_shown(found, finding):
    assert failed_if(list(found)) == finding


@pytest.mark.parametrize(
    ("held", "status", "awaited"),
    [(grades(), ERROR, True), *((grades(a=status), status, status is ERROR) for status in Status)],
)
def test_an_ungraded_check_is_an_error_and_is_graded_again(held, status, awaited):
    check = Check("layer", "a", judge=True)
    assert Evidence(catalogue().rules, {}, {held.key: held}).statuses("c", [check]) == [status]
    assert held.awaits(check) is awaited


@pytest.mark.parametrize(
    ("held", "settled"),
    [
        (grades(a=ERROR), True),
        (grades(measures=STOPPED, a=FAIL), True),
        (grades(measures=Measures((), Usage(), error="lost", suspected=True)), True),
        (grades(measures=STOPPED, a=ERROR), False),
        (grades(measures=None, a=PASS), False),
    ],
)
def test_only_a_trial_stopped_before_any_breach_may_run_again(held, settled):
    assert held.settled is settled


@pytest.mark.parametrize(
    ("first", "second", "merged"),
    [
        (grades(a=PASS), grades(measures=None, b=PASS), grades(a=PASS, b=PASS)),
        (grades(measures=None, a=ERROR, b=ERROR), grades(a=PASS), grades(a=PASS, b=ERROR)),
        (grades(a=PASS, b=FAIL), grades(a=FAIL, b=PASS), grades(a=FAIL, b=FAIL)),
        (grades(a=PASS), grades(a=ERROR), grades(a=PASS)),
        (grades(judge_usage=Usage(calls=1)), grades(judge_usage=Usage(calls=2)), grades(judge_usage=Usage(calls=3))),
        (grades(), grades(judge_usage=Usage(calls=2)), grades(judge_usage=Usage(calls=2))),
        (grades(measures=STOPPED, a=ERROR), grades("second", a=PASS), grades("second", a=PASS)),
        (grades(a=PASS, b=PASS), grades("second", a=FAIL), grades("second", a=FAIL)),
        (grades(a=ERROR), grades("second", a=PASS), grades(a=ERROR)),
        (grades(measures=STOPPED, a=FAIL), grades("second", a=PASS), grades(measures=STOPPED, a=FAIL)),
        (grades(a=FAIL, b=PASS, c=ERROR), grades("second", a=PASS, b=FAIL), grades(a=FAIL, b=FAIL, c=ERROR)),
        (grades(a=PASS), grades("second", None, a=FAIL), grades(a=FAIL)),
        (grades(measures=STOPPED, a=ERROR), grades("second", None, a=PASS), grades(measures=STOPPED, a=ERROR)),
    ],
)
def test_merging_keeps_every_failure_of_every_attempt(first, second, merged):
    known = {}
    for record in (first, second):
        merge_grades(known, record.model_copy(deep=True))
    assert known == {("c", 0): merged}
