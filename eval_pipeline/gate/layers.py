"""One layer's figures and verdict."""

from collections.abc import Sequence
from typing import Any

from eval_pipeline.config.layers import DomainLayer, Layer
from eval_pipeline.gate.bars import Table, against_both_bars, counted_cases, tally_rows
from eval_pipeline.gate.budgets import check_budgets
from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.judged_rule import decide_judged
from eval_pipeline.gate.statistics import case_interval, mean_over_cases, pass_at_k, pass_hat_k
from eval_pipeline.gate.verdict import Graded, LayerResult, strictest
from eval_pipeline.grading.grade import Status
from eval_pipeline.transcript import TrialKey

Rows = Sequence[list[Status]]


def _figures(rows: Rows, k: int) -> dict[str, Any]:
    if not rows:
        return {}
    worst, best = tally_rows(rows, errors_pass=False), tally_rows(rows, errors_pass=True)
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


def _stopped_short(evidence: Evidence) -> bool:
    return any(key not in evidence.grades for key in evidence.trial_keys())


def _without_errors(row: list[Status]) -> list[Status]:
    return [each for each in row if each is not Status.ERROR]


def _graded(name: str, evidence: Evidence, table: Table) -> Graded | None:
    errors = [
        (case_id, trial) for case_id, row in table.items() for trial, each in enumerate(row) if each is Status.ERROR
    ]
    if not errors:
        return None

    def was_reached(key: TrialKey) -> bool:
        made = held.findings if (held := evidence.grades.get(key)) else {}
        return held is not None and all(c.name in made for c in evidence.checklists[key[0]].checks if c.layer == name)

    rows = list(filter(None, map(_without_errors, table.values())))
    curve = {}
    for k in range(1, evidence.rules.trials + 1):
        if 2 * len(enough := [row for row in rows if len(row) >= k]) > len(rows):
            curve[k] = float(mean_over_cases(pass_hat_k, tally_rows(enough, errors_pass=False), k))
    return Graded(trials=sum(map(len, rows)), not_run=sum(not was_reached(key) for key in errors), pass_hat_k=curve)


def decide_layer(name: str, layer: Layer, evidence: Evidence, draw: Draw | None = None) -> LayerResult:
    k, table, judged = evidence.rules.trials, evidence.layer_statuses(name), None
    budgets = check_budgets(layer, evidence) if isinstance(layer, DomainLayer) else []
    checks = {check for checklist in evidence.counted.values() for check in checklist.checks if check.layer == name}
    outcomes = [budget.verdict for budget in budgets]
    reasons = [
        f"{budget.name} is {budget.value:.4g}, over {budget.limit:g}"
        if budget.verdict == "fail"
        else f"{budget.name} was not measured on enough trials"
        for budget in budgets
        if budget.verdict == "fail" or (budget.verdict == "inconclusive" and not _stopped_short(evidence))
    ]
    if checks or not budgets:
        if any(check.judge for check in checks):
            outcome, judged = decide_judged(name, layer, evidence, draw or Draw.of(evidence))
        else:
            outcome = against_both_bars(name, layer, evidence, table)
        outcomes.append(outcome)
        if all(evidence.checklists[case_id].counts_only_if_failed(name) for case_id in table):
            reasons.append(f"no case is fully checked by this layer. Add one, or set `layers: {{{name}: off}}`")
    counted = counted_cases(name, evidence, table)
    return LayerResult(
        verdict=strictest(outcomes),
        threshold=layer.threshold,
        pass_k_threshold=layer.pass_k_bar,
        implied_trial_rate=layer.pass_k_bar ** (1 / k),
        left_out=len(evidence.checklists) - len(counted),
        budgets=budgets,
        reason="; ".join(reasons),
        judged=judged,
        graded=_graded(name, evidence, counted),
        **_figures(list(counted.values()), k),
    )
