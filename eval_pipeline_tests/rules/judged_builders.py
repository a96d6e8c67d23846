"""Judged evidence, in which the judge and people say what a test tells them to."""

from dataclasses import replace

from eval_pipeline.config.project import Config
from eval_pipeline.gate.correction import JudgeErrors, Tally
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.opinions import Label, MeasuredLayer, Reference
from eval_pipeline.gate.review_queue import review_queue
from eval_pipeline.grading.grade import Check, Finding, Status, TrialGrades
from eval_pipeline.grading.grader_set import Checklist

LAYER = "output_quality"
CODE, JUDGE = Check(LAYER, "reply_present"), Check(LAYER, "output", judge=True)
PASS, FAIL, ERROR = Status.PASS, Status.FAIL, Status.ERROR
# What the code grader and the judge find.
MARKS = {
    "p": (Finding(PASS), Finding(PASS, "fine", 1)),
    "j": (Finding(PASS), Finding(FAIL, "poor", 0)),
    "c": (Finding(FAIL, "empty"), Finding(PASS, "fine", 1)),
    "x": (Finding(PASS), Finding(FAIL, "the agent failed")),
    "e": (Finding(PASS), Finding(ERROR, "outage")),
}


def judged(rows, category="happy_path", same_in_a_case=False, **bars):
    """Each row is a case's trials, in MARKS. `category` is that of the first."""
    layers = {"tool_usage": "off", "reasoning": "off", LAYER: bars}
    rules = Config.model_validate({"cases": "c", "judge": "none", "trials": len(rows[0]), "layers": layers}).rules
    checklists = {str(n): Checklist("happy_path" if n else category, (CODE, JUDGE)) for n in range(len(rows))}
    marks = {(str(n), trial): mark for n, row in enumerate(rows) for trial, mark in enumerate(row)}
    grades = {
        key: TrialGrades(
            case_id=key[0],
            trial=key[1],
            session_id="",
            findings=dict(zip([CODE.name, JUDGE.name], MARKS[mark], strict=True)),
        )
        for key, mark in marks.items()
    }
    subjects = {key: f"{key[0]}/{0 if same_in_a_case else key[1]}" for key in marks}
    return Evidence(rules, checklists, grades, reference=Reference(subjects))


def labelled(evidence, keys, good=lambda key: True, note=""):
    reference = evidence.reference
    given = {reference.subject(key): {JUDGE.name: Label(good(key), "qa", 0, note)} for key in keys}
    return replace(evidence, reference=replace(reference, labels={**reference.labels, **given}))


def queue_of(evidence):
    return review_queue(evidence, decide(evidence))


def reviewed(evidence, count, good=lambda key: True):
    return labelled(evidence, [each.key for each in queue_of(evidence).trials[:count]], good)


def failed_by_the_judge(evidence):
    return [key for key, grades in evidence.grades.items() if JUDGE.name in grades.failures]


def measured(evidence, on_good, on_bad, cases=None):
    """Each tally is the judge's passes and failures."""
    errors = JudgeErrors(Tally(*on_good), Tally(*on_bad))
    layer = MeasuredLayer(errors, frozenset(list(evidence.checklists)[:cases]))
    return replace(evidence, reference=replace(evidence.reference, measured={LAYER: layer}))


def standing(evidence):
    decision = decide(evidence)
    return decision.verdict, decision.needs_review


def result(evidence):
    return decide(evidence).layers[LAYER].judged
