"""Two evaluations, case by case."""

from collections.abc import Collection

from pydantic import BaseModel

from eval_pipeline.gate.bars import counted_cases
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.statistics import Interval, case_interval, percentile, sign_test
from eval_pipeline.grading.grade import Status


class LayerChange(BaseModel):
    cases: int
    before: float
    after: float
    difference: float
    interval: Interval
    better: int
    worse: int
    p_value: float
    """An exact two-sided sign test on the cases that changed."""


class Change(BaseModel):
    before: float | None
    after: float | None


class Comparison(BaseModel):
    before: str
    after: str
    newly_failing: list[str]
    newly_flaky: list[str]
    newly_passing: list[str]
    layers: dict[str, LayerChange]
    measures: dict[str, Change]
    warnings: list[str]


def _rate(row: list[Status]) -> float | None:
    return None if Status.ERROR in row or Status.NOT_APPLICABLE in row else row.count(Status.PASS) / len(row)


def _layer_change(name: str, before: Evidence, after: Evidence, shared: Collection[str]) -> LayerChange | None:
    old, new = (
        {case_id: _rate(row) for case_id, row in counted_cases(name, side, side.layer_statuses(name)).items()}
        for side in (before, after)
    )
    pairs = [
        (a, b) for case_id in shared if (a := old.get(case_id)) is not None and (b := new.get(case_id)) is not None
    ]
    if not pairs:
        return None
    better, worse = sum(b > a for a, b in pairs), sum(b < a for a, b in pairs)
    was, now = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    return LayerChange(
        cases=len(pairs),
        before=was,
        after=now,
        difference=now - was,
        interval=case_interval((round(b - a, 12) for a, b in pairs), (-was, 1 - was)),
        better=better,
        worse=worse,
        p_value=sign_test(better, worse),
    )


def _measures(evidence: Evidence, shared: Collection[str]) -> dict[str, float | None]:
    trials = [
        grades.measures
        for grades in evidence.grades.values()
        if grades.case_id in shared and grades.measures and not grades.measures.error
    ]
    latencies = [seconds for trial in trials for seconds in trial.latencies_s if seconds is not None]
    costs = [trial.usage.cost_usd for trial in trials if trial.usage.cost_usd is not None]
    return {
        "latency P50 (s)": percentile(latencies, 0.5) if latencies else None,
        "latency P99 (s)": percentile(latencies, 0.99) if latencies else None,
        "cost per trial (USD)": sum(costs) / len(costs) if costs else None,
    }


def compare_evidence(
    names: tuple[str, str], before: Evidence, after: Evidence, shared: set[str], warnings: list[str]
) -> Comparison:
    rates = {case_id: (_rate(before.case_statuses(case_id)), _rate(after.case_statuses(case_id))) for case_id in shared}
    known = {case_id: (a, b) for case_id, (a, b) in sorted(rates.items()) if a is not None and b is not None}
    if len(known) < len(rates):
        warnings = [*warnings, f"{len(rates) - len(known)} cases have errors or missing trials, and are not paired."]
    layers = {name: _layer_change(name, before, after, shared) for name in after.rules.layers.enabled()}
    old, new = _measures(before, shared), _measures(after, shared)
    return Comparison(
        before=names[0],
        after=names[1],
        newly_failing=[case_id for case_id, (a, b) in known.items() if a > 0 and b == 0],
        newly_flaky=[case_id for case_id, (a, b) in known.items() if a in (0, 1) and 0 < b < 1],
        newly_passing=[case_id for case_id, (a, b) in known.items() if a < 1 and b == 1],
        layers={name: change for name, change in layers.items() if change},
        measures={name: Change(before=old[name], after=new[name]) for name in old},
        warnings=warnings,
    )
