"""The domain layer's limits."""

from dataclasses import replace

import pytest

from eval_pipeline.gate.decision import decide
from eval_pipeline.grading.grade import Check, Measures
from eval_pipeline.models.usage import Usage
from eval_pipeline_tests.rules.gate_builders import evidence_of

MISSING = None


def took(*seconds, cost=None, age=None, error=None):
    return Measures(seconds, Usage(cost_usd=cost), age, error)


def domain_layer(limits, trials, index_age=None):
    evidence = evidence_of(["p" if each else "-" for each in trials], layers={"domain": limits})
    for (case_id, _), grades in evidence.grades.items():
        grades.measures = trials[int(case_id)]
    return decide(replace(evidence, data_age_hours=index_age)).layers["domain"]


@pytest.mark.parametrize(
    ("limits", "trials", "verdict", "value"),
    [
        ({"latency_p50_s": 2}, [took(1, 2), took(3, 4)], "pass", 2),
        ({"latency_p50_s": 2}, [took(1, 3, 3)], "fail", 3),
        ({"latency_p50_s": 2}, [took(1), took(1), MISSING], "pass", 1),
        ({"latency_p50_s": 2}, [took(1), MISSING, MISSING], "inconclusive", 1),
        ({"latency_p50_s": 2}, [took(3), took(3), MISSING], "fail", 3),
        ({"latency_p50_s": 0.5}, [took(None)], "inconclusive", None),
        ({"latency_p50_s": 2}, [took()], "inconclusive", None),
        ({"latency_p50_s": 2}, [took(1, error="throttled")], "inconclusive", None),
        ({"latency_p99_s": 2}, [took(*[1] * 99, 9)], "pass", 1),
        ({"latency_p99_s": 2}, [took(*[1] * 98, 9)], "fail", 9),
        ({"mean_cost_usd": 0.1}, [took(cost=0.1)] * 3, "pass", 0.1),
        ({"mean_cost_usd": 0.1}, [took(cost=0.1), took(cost=0.12)], "fail", 0.11),
        ({"mean_cost_usd": 0.1}, [took(cost=0.01), took()], "inconclusive", 0.01),
        ({"mean_cost_usd": 0.1}, [took(cost=0.2), MISSING], "inconclusive", 0.2),
        ({"mean_cost_usd": 0.1}, [took(cost=0.21), MISSING], "fail", 0.21),
        ({"max_data_age_hours": 24}, [took(age=1), took(age=24), took()], "pass", 24),
        ({"max_data_age_hours": 24}, [took(age=1), took(age=25), MISSING], "fail", 25),
        ({"max_data_age_hours": 24}, [took()], "inconclusive", None),
    ],
)
def test_a_budget_is_met_only_if_nothing_unmeasured_could_break_it(limits, trials, verdict, value):
    layer = domain_layer(limits, trials)
    [budget] = layer.budgets
    assert (layer.verdict, budget.verdict, budget.value, budget.limit) == (verdict, verdict, value, *limits.values())


@pytest.mark.parametrize(("index_age", "seen", "verdict"), [(1, None, "pass"), (25, 1, "fail"), (1, 25, "fail")])
def test_the_older_of_the_index_and_the_tool_results_counts(index_age, seen, verdict):
    assert domain_layer({"max_data_age_hours": 24}, [took(age=seen)], index_age).verdict == verdict


def test_every_budget_is_checked_and_each_miss_is_named():
    limits = {"max_data_age_hours": 1, "latency_p50_s": 3, "latency_p99_s": 2, "mean_cost_usd": 1}
    layer = domain_layer(limits, [took(2.5, age=2)])
    assert [budget.name for budget in layer.budgets if budget.verdict == "pass"] == ["latency P50 (s)"]
    assert layer.verdict == "fail"
    assert layer.reason.split("; ") == [
        "data age (hours) is 2, over 1",
        "latency P99 (s) is 2.5, over 2",
        "mean cost (USD) was not measured on enough trials",
    ]


@pytest.mark.parametrize(("row", "verdict"), [("p", "pass"), ("f", "fail"), ("e", "inconclusive")])
def test_a_budget_that_is_met_does_not_excuse_the_layers_graders(row, verdict):
    layers = {"domain": {"max_data_age_hours": 24}, "tool_usage": "off"}
    evidence = evidence_of([row], check=Check("domain", "own"), layers=layers)
    assert decide(replace(evidence, data_age_hours=1)).verdict == verdict
