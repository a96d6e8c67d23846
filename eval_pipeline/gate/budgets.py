"""The domain layer's limits on data age, latency and cost."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

from eval_pipeline.config.layers import DomainLayer
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.gate.verdict import BudgetResult, bounded
from eval_pipeline.grading.grade import Measures

DATA_AGE = "data age (hours)"


def trial_measures(evidence: Evidence) -> list[Measures | None]:
    keys = ((case_id, trial) for case_id in evidence.counted for trial in evidence.planned_trials(case_id))
    found = (grades.measures if (grades := evidence.grades.get(key)) else None for key in keys)
    return [measures if measures and not measures.error else None for measures in found]


def turn_latencies(evidence: Evidence) -> list[float | None]:
    return [
        seconds for measures in trial_measures(evidence) for seconds in (measures.latencies_s if measures else [None])
    ]


def _mean(values: Sequence[float]) -> float:
    # Exact, so that a cost equal to the budget is not pushed over it by rounding.
    return math.inf if math.inf in values else float(sum(Fraction(str(value)) for value in values) / len(values))


def _check(
    name: str, limit: float, values: Sequence[float | None], reduce: Callable[[list[float]], float]
) -> BudgetResult:
    """What was not measured could have been anything from nothing to endless."""
    values = values or [None]
    best, worst = (reduce([guess if value is None else value for value in values]) for guess in (0.0, math.inf))
    known = [value for value in values if value is not None]
    return BudgetResult(
        name=name, verdict=bounded(best <= limit, worst <= limit), limit=limit, value=reduce(known) if known else None
    )


def check_budgets(domain: DomainLayer, evidence: Evidence) -> list[BudgetResult]:
    measures, results = trial_measures(evidence), []
    if domain.max_data_age_hours:
        ages = [evidence.data_age_hours, *(each.data_age_hours for each in measures if each)]
        known = [age for age in ages if age is not None]
        results.append(_check(DATA_AGE, domain.max_data_age_hours, known, max))
    for name, limit, share in (("P50", domain.latency_p50_s, 0.5), ("P99", domain.latency_p99_s, 0.99)):
        if limit:
            results.append(
                _check(f"latency {name} (s)", limit, turn_latencies(evidence), partial(percentile, share=share))
            )
    if domain.mean_cost_usd:
        costs = [each.usage.cost_usd if each else None for each in measures]
        results.append(_check("mean cost (USD)", domain.mean_cost_usd, costs, _mean))
    return results
