"""The production metrics of a batch of sessions, and publishing them to CloudWatch."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel

from eval_pipeline.common.aws import aws_client, calling_aws
from eval_pipeline.config.production import Bar, Bars, ProductionConfig
from eval_pipeline.production.scores import SessionScore, Source

_VALUES_PER_DATUM = 150
_DATA_PER_CALL = 100


class Metric(NamedTuple):
    series: str
    """Its name in CloudWatch."""
    percentile: int | None = None
    higher_is_better: bool = False
    sources: tuple[str, ...] = ("code", "judge")


METRICS = {
    "task_completion": Metric("TaskCompletion", higher_is_better=True, sources=("code", "judge", "app")),
    "tool_selection": Metric("ToolSelectionAccuracy", higher_is_better=True),
    "helpfulness": Metric("Helpfulness", higher_is_better=True, sources=("judge",)),
    "hallucination": Metric("HallucinationRate"),
    "latency_p50_s": Metric("Latency", 50, sources=("code",)),
    "latency_p99_s": Metric("Latency", 99, sources=("code",)),
    "cost_usd": Metric("CostPerInteraction", sources=("code",)),
}
SESSIONS = "Sessions"


def bar_for(name: str, bars: Bars, cost_baseline: float | None = None) -> Bar | None:
    if name == "cost_usd":
        return Bar(target=cost_baseline, alert=cost_baseline * bars.cost_multiple) if cost_baseline else None
    bar: Bar = getattr(bars, name)
    return bar


class Reading(BaseModel):
    metric: str
    source: str
    value: float
    samples: int

    @property
    def label(self) -> str:
        return f"{self.metric} ({self.source})" if "judge" in METRICS[self.metric].sources else self.metric

    @property
    def is_a_bound(self) -> bool:
        """Graders that know no expectation can show that quality is poor, and never that it is good."""
        return self.source == "code" and "judge" in METRICS[self.metric].sources

    def standing(self, bar: Bar | None) -> str:
        if bar is None:
            return "no baseline yet"
        sign = -1 if METRICS[self.metric].higher_is_better else 1
        if sign * self.value > sign * bar.alert:
            return "past alert"
        if self.is_a_bound:
            return "no alarm, but not measured: code sees few failures"
        return "on target" if sign * self.value < sign * bar.target or self.metric == "cost_usd" else "short of target"


class Histograms:
    """Values to three figures, so that memory does not grow with traffic."""

    def __init__(self) -> None:
        self._counts: dict[tuple[str, str], Counter[float]] = defaultdict(Counter)

    def _add(self, metric: str, source: str, value: float) -> None:
        self._counts[METRICS[metric].series, source][float(f"{value:.3g}")] += 1

    def add(self, score: SessionScore) -> None:
        for (metric, source), value in score.quality().items():
            if metric in METRICS:
                self._add(metric, source, 1 - value if metric == "hallucination" else value)
        for seconds in score.latencies_s:
            self._add("latency_p50_s", "code", seconds)
        if score.cost_usd is not None:
            self._add("cost_usd", "code", score.cost_usd)

    def readings(self) -> list[Reading]:
        """A metric that nothing measured is left out."""
        found = []
        for name, metric in METRICS.items():
            for source in get_args(Source):
                if counts := self._counts.get((metric.series, source)):
                    total, values = counts.total(), sorted(counts)
                    value = sum(each * counts[each] for each in values) / total
                    if metric.percentile:
                        ranks = zip(values, accumulate(counts[each] for each in values), strict=True)
                        value = next(each for each, rank in ranks if rank * 100 >= metric.percentile * total)
                    found.append(Reading(metric=name, source=source, value=value, samples=total))
        return found

    def publish(self, config: ProductionConfig, sessions: int, at: float) -> None:
        """As raw values, so that CloudWatch weighs each session equally and can work out percentiles."""
        data: list[dict[str, Any]] = []
        for (series, source), counts in {**self._counts, (SESSIONS, "code"): {float(sessions): 1}}.items():
            pairs = list(counts.items())
            for start in range(0, len(pairs), _VALUES_PER_DATUM):
                values, weights = zip(*pairs[start : start + _VALUES_PER_DATUM], strict=True)
                where = {
                    "Dimensions": [{"Name": "Source", "Value": source}],
                    "Timestamp": datetime.fromtimestamp(at, UTC),
                }
                data.append({"MetricName": series, "Values": values, "Counts": weights, **where})
        client = aws_client("cloudwatch", config.aws_region)
        with calling_aws("publish the metrics"):
            for start in range(0, len(data), _DATA_PER_CALL):
                client.put_metric_data(
                    Namespace=config.published_under, MetricData=data[start : start + _DATA_PER_CALL]
                )
