"""The verdict as a pure function of the grades."""

from collections.abc import Collection, Iterator

from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.layers import decide_layer
from eval_pipeline.gate.opinions import by_people_alone
from eval_pipeline.gate.shared_causes import shared_causes
from eval_pipeline.gate.verdict import CaseResult, Decision, LayerResult, bounded, strictest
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


def _needs_review(evidence: Evidence, layers: Collection[LayerResult], vetoed: bool) -> bool:
    """Something waits on people, and nothing fails whatever they say."""
    fails_anyway = any(
        layer.verdict == "fail" and (not layer.awaits_labels or any(each.verdict == "fail" for each in layer.budgets))
        for layer in layers
    )
    if fails_anyway or (vetoed and find_vetoes(evidence.weighed(by_people_alone)).certain):
        return False
    return vetoed or any(layer.awaits_labels for layer in layers)


def decide(evidence: Evidence) -> Decision:
    draw, enabled = Draw.of(evidence), evidence.rules.layers.enabled()
    layers = {name: decide_layer(name, layer, evidence, draw) for name, layer in enabled.items()}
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
        needs_review=_needs_review(evidence, layers.values(), bool(vetoes)),
    )
