"""One layer's figures and verdict."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from eval_pipeline.config.layers import DomainLayer, Layer
from eval_pipeline.gate.budgets import check_budgets
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.statistics import Tally, case_interval, clears, mean_over_cases, pass_at_k, pass_hat_k
from eval_pipeline.gate.verdict import LayerResult, Outcome, bounded, strictest
from eval_pipeline.grading.grade import Status

Rows = Sequence[list[Status]]


def _tallies(rows: Iterable[list[Status]], *, errors_pass: bool) -> Counter[Tally]:
    return Counter((row.count(Status.PASS) + errors_pass * row.count(Status.ERROR), len(row)) for row in rows)


def _clears(layer: Layer, tallies: Counter[Tally], k: int) -> bool:
    rate, all_k = (mean_over_cases(pass_hat_k, tallies, each) for each in (1, k))
    return clears(rate, layer.threshold) and clears(all_k, layer.pass_k_bar)


def _outcome(layer: Layer, checked: Rows, unchecked: Rows, k: int) -> Outcome:
    """A case with an unchecked expectation can count against the layer, and never for it."""

    def passes(errors_pass: bool) -> bool:
        base = _tallies(checked, errors_pass=errors_pass)
        failed = _tallies(unchecked, errors_pass=errors_pass)
        failed = Counter({tally: cases for tally, cases in failed.items() if tally[0] < tally[1]})
        return all(_clears(layer, tallies, k) for tallies in (base, base + failed) if tallies)

    return bounded(passes(errors_pass=True), bool(checked) and passes(errors_pass=False))


def _figures(rows: Rows, k: int) -> dict[str, Any]:
    if not rows:
        return {}
    worst, best = _tallies(rows, errors_pass=False), _tallies(rows, errors_pass=True)
    every_k = range(1, k + 1)

    def interval(at: int) -> tuple[float, float]:
        values = {tally: float(pass_hat_k(*tally, at)) for tally in worst}
        return case_interval(values[tally] for tally in worst.elements())

    return {
        "cases": len(rows),
        "errors": sum(row.count(Status.ERROR) for row in rows),
        "clean_cases": sum(cases for (passes, trials), cases in worst.items() if passes == trials),
        "pass_rate": float(mean_over_cases(pass_hat_k, worst, 1)),
        "pass_hat_k": {each: float(mean_over_cases(pass_hat_k, worst, each)) for each in every_k},
        "pass_at_k": {each: float(mean_over_cases(pass_at_k, worst, each)) for each in every_k},
        "best_pass_rate": float(mean_over_cases(pass_hat_k, best, 1)),
        "best_pass_k": float(mean_over_cases(pass_hat_k, best, k)),
        "pass_rate_interval": interval(1),
        "pass_k_interval": interval(k),
    }


def counted_cases(name: str, evidence: Evidence, table: dict[str, list[Status]]) -> dict[str, list[Status]]:
    """Leave out a case that was only partly checked, unless what was checked failed."""
    unsampled = evidence.unsampled.get(name, frozenset())
    return {
        case_id: row
        for case_id, row in table.items()
        if Status.FAIL in row or not (case_id in unsampled or evidence.checklists[case_id].counts_only_if_failed(name))
    }


def decide_layer(name: str, layer: Layer, evidence: Evidence) -> LayerResult:
    k, table = evidence.rules.trials, evidence.layer_statuses(name)
    groups: dict[bool, list[list[Status]]] = {False: [], True: []}
    for case_id, row in table.items():
        groups[evidence.checklists[case_id].counts_only_if_failed(name)].append(row)
    budgets = check_budgets(layer, evidence) if isinstance(layer, DomainLayer) else []
    graded = any(check.layer == name for checklist in evidence.checklists.values() for check in checklist.checks)
    outcomes = [budget.verdict for budget in budgets]
    reasons = [
        f"{budget.name} is {budget.value:.4g}, over {budget.limit:g}"
        if budget.verdict == "fail"
        else f"{budget.name} was not measured on enough trials"
        for budget in budgets
        if budget.verdict != "pass"
    ]
    if graded or not budgets:
        outcomes.append(_outcome(layer, groups[False], groups[True], k))
        if not groups[False]:
            reasons.append(f"no case is fully checked by this layer. Add one, or set `layers: {{{name}: off}}`")
    rows = list(counted_cases(name, evidence, table).values())
    return LayerResult(
        verdict=strictest(outcomes),
        threshold=layer.threshold,
        pass_k_threshold=layer.pass_k_bar,
        implied_trial_rate=layer.pass_k_bar ** (1 / k),
        left_out=len(evidence.checklists) - len(rows),
        budgets=budgets,
        reason="; ".join(reasons),
        **_figures(rows, k),
    )
