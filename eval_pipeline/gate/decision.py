"""The verdict as a pure function of the grades."""

from collections.abc import Collection, Iterator

from eval_pipeline.gate.baseline_rule import held_to_baseline
from eval_pipeline.gate.causes import causes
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
                not_run=sum((case_id, trial) not in evidence.grades for trial in evidence.trials(case_id)),
                known_failure=checklist.known_failure,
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


def _is_asked_of(name: str, evidence: Evidence) -> bool:
    checklists = set(evidence.counted.values())
    return any(each.is_unchecked_in(name) or any(check.layer == name for check in each.checks) for each in checklists)


def _layers(evidence: Evidence) -> dict[str, LayerResult]:
    """A layer with no cases is inconclusive, unless the suite leaves the route open or only some cases were chosen."""
    draw, enabled = Draw.of(evidence), evidence.rules.layers.enabled()
    layers = {str(name): decide_layer(name, layer, evidence, draw) for name, layer in enabled.items()}
    if evidence.leaves_route_open and "output_quality" in layers:
        layers.pop("tool_usage", None)
    if evidence.partial:
        asked = {name: each for name, each in layers.items() if each.budgets or _is_asked_of(name, evidence)}
        layers = asked if asked or not evidence.counted else layers
    return held_to_baseline(layers, evidence, evidence.baseline) if evidence.baseline else layers


def decide(evidence: Evidence) -> Decision:
    layers, (vetoes, possible, shown_by) = _layers(evidence), find_vetoes(evidence)
    known = sorted(evidence.checklists.keys() - evidence.counted.keys())
    safety = bounded(not vetoes, not vetoes and not possible)
    problems = sorted(_problems(evidence), key=lambda problem: -problem.failures)
    keys = list(evidence.trial_keys())
    return Decision(
        verdict=strictest([safety, *(layer.verdict for layer in layers.values())]),
        k=evidence.rules.trials,
        layers=layers,
        safety=safety,
        vetoes=vetoes,
        possible_vetoes=possible,
        veto_trials=shown_by,
        failing_cases=sorted(problem.case_id for problem in problems if problem.failures),
        flaky_cases=sorted(problem.case_id for problem in problems if problem.failures and problem.passes),
        problems=problems,
        causes=causes(evidence),
        shared_causes=shared_causes(evidence),
        known_failures=known,
        known_failures_that_pass=sorted(set(known) - {problem.case_id for problem in problems}),
        unchecked_expectations=sum(len(checklist.unchecked) for checklist in evidence.checklists.values()),
        trials=len(keys),
        missing_trials=sum(key not in evidence.grades for key in keys),
        needs_review=_needs_review(evidence, layers.values(), bool(vetoes)),
    )
