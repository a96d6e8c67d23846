"""The report's list of cases: how each trial went, and what each case can be found by."""

from collections import defaultdict
from typing import Any

from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.grading.grade import Status
from eval_pipeline.reporting.problems import veto_lines

_WORST_FIRST = ("veto", "newly failing", "newly flaky", "failing", "flaky", "error", "known failure", "not checked")


def _marks(evidence: Evidence, case_id: str, as_scored: str) -> str:
    """A scorecard's letters, with `-` for a trial not run, and `u` for one that passed all that was checked of it."""
    whole = as_scored.replace("n", "u")
    marks = whole.replace("p", "u") if evidence.checklists[case_id].unchecked else whole
    return "".join(mark if (case_id, trial) in evidence.grades else "-" for trial, mark in enumerate(marks))


def _troubled_checks(evidence: Evidence, case_id: str) -> list[str]:
    keys = [key for trial in evidence.trials(case_id) if (key := (case_id, trial)) in evidence.grades]
    findings = (item for key in keys for item in evidence.findings_by_name(key).items())
    names = dict.fromkeys(name for name, finding in findings if finding.status in (Status.FAIL, Status.ERROR))
    return [
        f"{kind}:{part}" for name in names for kind, part in zip(("layer", "grader"), name.split("/", 1), strict=True)
    ]


def _standings(verdict: Verdict) -> dict[str, list[str]]:
    shown = veto_lines(verdict)
    groups = {
        "veto": [key[0] for veto, key in verdict.veto_trials.items() if veto in shown],
        "known failure": verdict.known_failures,
    }
    if change := verdict.comparison:
        groups |= {
            "newly failing": change.newly_failing,
            "newly flaky": change.newly_flaky,
            "newly passing": change.newly_passing,
            "new or edited": [*change.new, *change.edited],
        }
    standings = defaultdict(list)
    for name, ids in groups.items():
        for case_id in dict.fromkeys(ids):
            standings[case_id].append(name)
    return standings


def _by_marks(marks: str) -> list[str]:
    passed = "p" in marks or "u" in marks
    kinds = {"flaky" if passed else "failing": "f" in marks, "error": "e" in marks, "not checked": "u" in marks}
    return [kind for kind, holds in kinds.items() if holds]


def case_rows(evaluation: Evaluation, verdict: Verdict) -> list[dict[str, Any]]:
    """Worst first."""
    evidence, standings, causes = evaluation.evidence, _standings(verdict), defaultdict(list)
    cards = (verdict.scorecard or evaluation.scorecard).cases
    for number, cause in enumerate(verdict.causes, 1):
        for case_id in cause.cases:
            causes[case_id].append(number)
    rows = []
    for at, (written, (case_id, checklist)) in enumerate(
        zip(evaluation.suite.cases, evidence.checklists.items(), strict=True)
    ):
        marks = _marks(evidence, case_id, cards[case_id].trials)
        standing = standings[case_id] + _by_marks(marks)
        facets = [
            *(f"is:{each}" for each in standing),
            f"category:{checklist.category}",
            *(f"tag:{tag}" for tag in written.get("tags", [])),
            *(_troubled_checks(evidence, case_id) if {"f", "e"} & set(marks) else []),
        ]
        row = {"id": case_id, "at": at, "category": checklist.category, "marks": marks, "causes": causes[case_id]}
        row |= {"facets": list(dict.fromkeys(facets)), "unchecked": [key for _, key in checklist.unchecked]}
        ranks = [_WORST_FIRST.index(each) for each in standing if each in _WORST_FIRST]
        rank = (
            _WORST_FIRST.index("known failure")
            if checklist.known_failure and "veto" not in standing
            else min(ranks, default=len(_WORST_FIRST))
        )
        rows.append(((rank, -marks.count("f"), at), row))
    return [row for _, row in sorted(rows, key=lambda each: each[0])]
