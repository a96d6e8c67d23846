"""Evidence from rows of letters."""

from eval_pipeline.config.project import Config
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.grading.grade import Check, Finding, Status, TrialGrades
from eval_pipeline.grading.grader_set import Checklist

MARKS = {"p": Status.PASS, "f": Status.FAIL, "e": Status.ERROR, "n": Status.NOT_APPLICABLE}
CHECK = Check("tool_usage", "grader")


def evidence_of(rows, category="happy_path", check=CHECK, unchecked=(), layers=None, **bars):
    """Each row is a case's trials: one of MARKS, `-` for missing, or `u` for run but ungraded.

    `category`, `check` and `unchecked` describe the first case. A finding's reason is its mark and trial, as in "f0".
    """
    layers = {"tool_usage": bars, "reasoning": "off", "output_quality": "off"} | (layers or {})
    rules = Config.model_validate({"cases": "c", "judge": "none", "trials": len(rows[0]), "layers": layers}).rules
    checklists = {str(n): Checklist("happy_path", (CHECK,)) for n in range(len(rows))}
    checklists["0"] = Checklist(category, (check,), unchecked)
    grades = {
        (case_id, trial): TrialGrades(
            case_id=case_id,
            trial=trial,
            session_id="",
            findings={} if mark == "u" else {checklist.checks[0].name: Finding(MARKS[mark], f"{mark}{trial}")},
        )
        for (case_id, checklist), row in zip(checklists.items(), rows, strict=True)
        for trial, mark in enumerate(row)
        if mark != "-"
    }
    return Evidence(rules, checklists, grades)


def decided(*arguments, **settings):
    return decide(evidence_of(*arguments, **settings))
