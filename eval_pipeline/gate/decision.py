"""The verdict as a pure function of the grades."""

from collections.abc import Iterator

from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.layers import decide_layer
from eval_pipeline.gate.shared_causes import shared_causes
from eval_pipeline.gate.verdict import CaseResult, Decision, bounded, strictest
from eval_pipeline.gate.vetoes import find_vetoes
from eval_pipeline.grading.grade import Status

_REASONS_PER_CASE = 3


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
                reasons=evidence.reasons(case_id, checklist.checks, Status.FAIL if failures else Status.ERROR)[
                    :_REASONS_PER_CASE
                ],
            )


def decide(evidence: Evidence) -> Decision:
    layers = {name: decide_layer(name, layer, evidence) for name, layer in evidence.rules.layers.enabled().items()}
    if evidence.leaves_route_open and "output_quality" in layers:
        layers.pop("tool_usage", None)
    vetoes, possible = find_vetoes(evidence)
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
        shared_causes=shared_causes(evidence),
        unchecked_expectations=sum(len(checklist.unchecked) for checklist in evidence.checklists.values()),
        trials=len(keys),
        missing_trials=sum(key not in evidence.grades for key in keys),
    )
