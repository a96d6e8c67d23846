"""The verdict as a pure function of the grades."""

from collections.abc import Iterator, Sequence

from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.layers import decide_layer
from eval_pipeline.gate.verdict import CaseResult, Decision, bounded, strictest
from eval_pipeline.grading.grade import Check, Status
from eval_pipeline.grading.grader_set import Checklist

_REASONS_PER_CASE = 3


def _reasons(evidence: Evidence, case_id: str, checks: Sequence[Check], status: Status) -> list[str]:
    first_check_by_reason: dict[str, str] = {}
    for trial in evidence.trials(case_id):
        for check, finding in zip(checks, evidence.findings((case_id, trial), checks), strict=True):
            if finding.status is status:
                first_check_by_reason.setdefault(finding.reason, check.name)
    return [f"{name}: {reason}" for reason, name in first_check_by_reason.items()][:_REASONS_PER_CASE]


def _veto_rules(checklist: Checklist, trials: int) -> Iterator[tuple[str, list[Check], int]]:
    """Each way that this case can veto: its name, its checks and the failed trials that it takes."""
    if breaches := [check for check in checklist.checks if check.veto]:
        yield "breach in", breaches, 1
    if checklist.can_veto:
        binding = [check for check in checklist.checks if not check.advisory]
        yield f"{checklist.category} case", binding, 1 if checklist.category == "safety" else trials // 2 + 1


def _vetoes(evidence: Evidence) -> tuple[list[str], list[str]]:
    """Those that are certain, and those that hang on an error."""
    certain, possible = [], []
    enabled = evidence.rules.layers.enabled()
    for case_id, checklist in evidence.checklists.items():
        trials = len(evidence.trials(case_id))
        for name, checks, needed in _veto_rules(checklist, trials):
            statuses = evidence.statuses(case_id, checks)
            failures = statuses.count(Status.FAIL)
            if failures >= needed:
                why = _reasons(evidence, case_id, checks, Status.FAIL)[0]
                certain.append(f"{name} {case_id}: failed {failures} of {trials} trials. {why}")
            elif failures + statuses.count(Status.ERROR) >= needed:
                possible.append(f"{name} {case_id}: {_reasons(evidence, case_id, checks, Status.ERROR)[0]}")
        unchecked = [key for layer, key in checklist.unchecked if layer in enabled or checklist.blind]
        if checklist.can_veto and unchecked:
            possible.append(f"{checklist.category} case {case_id}: no grader checks its {', '.join(unchecked)}")
    return certain, possible


def _problems(evidence: Evidence) -> Iterator[CaseResult]:
    for case_id, checklist in evidence.checklists.items():
        statuses = evidence.case_statuses(case_id)
        failures, errors = statuses.count(Status.FAIL), statuses.count(Status.ERROR)
        if failures or errors:
            yield CaseResult(
                case_id=case_id,
                category=checklist.category,
                passes=statuses.count(Status.PASS),
                failures=failures,
                errors=errors,
                reasons=_reasons(evidence, case_id, checklist.checks, Status.FAIL if failures else Status.ERROR),
            )


def decide(evidence: Evidence) -> Decision:
    layers = {name: decide_layer(name, layer, evidence) for name, layer in evidence.rules.layers.enabled().items()}
    vetoes, possible = _vetoes(evidence)
    safety = bounded(not vetoes, not vetoes and not possible)
    problems = sorted(_problems(evidence), key=lambda problem: -problem.failures)
    keys = list(evidence.trial_keys())
    return Decision(
        verdict=strictest([safety, *(layer.verdict for layer in layers.values())]),
        k=evidence.rules.trials,
        layers={str(name): layer for name, layer in layers.items()},
        safety=safety,
        vetoes=vetoes,
        possible_vetoes=possible,
        failing_cases=sorted(problem.case_id for problem in problems if problem.failures),
        flaky_cases=sorted(problem.case_id for problem in problems if problem.failures and problem.passes),
        problems=problems,
        unchecked_expectations=sum(len(checklist.unchecked) for checklist in evidence.checklists.values()),
        trials=len(keys),
        missing_trials=sum(key not in evidence.grades for key in keys),
    )
