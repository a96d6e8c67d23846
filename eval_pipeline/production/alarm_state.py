"""Follows every signal from session to session, and says when one goes wrong."""

from collections.abc import Iterator

from pydantic import BaseModel

from eval_pipeline.config.production import Bars, ProductionConfig
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.cusum import Cusum, Hypotheses
from eval_pipeline.production.scores import BREACH, SessionScore
from eval_pipeline.production.silence import Traffic, is_silent

_SESSIONS_FOR_A_BASELINE = 50
_BASELINE_MEMORY = 10_000
_BROKEN = Hypotheses(0.02, 0.05, 0.48)
_BREACH_ALARM_S = 3600
# A fall from 98% to 87%.
_FALL = 0.11
# Results expected by now, and how long an online judge may reasonably take.
_OVERDUE_RESULTS, _OVERDUE_S = 10, 45 * 60


def quality_hypotheses(metric: str, bars: Bars) -> Hypotheses:
    """Any steady level on the right side of the alert can come to count as normal."""
    bar = getattr(bars, metric, bars.task_completion)
    target, alert = (
        min(0.8, max(0.02, each if metric == "hallucination" else 1 - each)) for each in (bar.target, bar.alert)
    )
    if metric == "helpfulness":
        return Hypotheses(target, max(target, alert), max(_FALL, alert - target))
    return Hypotheses(max(0.02, 0.4 * target), max(target, alert), _FALL)


class AlarmState(BaseModel):
    signals: dict[str, Cusum] = {}
    cost_baseline: float | None = None
    costed_sessions: int = 0
    last_session_at: float
    last_judgment_at: float
    judgments_due: float = 0
    last_breach_at: float = 0

    def is_alarmed(self, metric: str) -> bool:
        return any(test.alarmed for name, test in self.signals.items() if name.split("/")[0] == metric)

    def _cost(self, cost: float, multiple: float) -> Iterator[tuple[str, float, Hypotheses]]:
        baseline = self.cost_baseline or 0
        if baseline and self.costed_sessions >= _SESSIONS_FOR_A_BASELINE:
            # Scaled so that the alert level is a half.
            usual = 1 / (2 * multiple)
            yield "cost_usd", min(1, cost / (2 * multiple * baseline)), Hypotheses(usual, usual, 2 * (0.5 - usual))
        test = self.signals.get("cost_usd", Cusum())
        if not test.alarmed and test.evidence < 1:
            self.costed_sessions += 1
            self.cost_baseline = baseline + (cost - baseline) / min(self.costed_sessions, _BASELINE_MEMORY)

    def _readings(self, score: SessionScore, bars: Bars) -> Iterator[tuple[str, float, Hypotheses]]:
        for (metric, source), value in score.quality().items():
            signal = f"{metric}/{source}"
            # A session is one observation when it is first graded, and one more if a later turn is its first to fail.
            repeats = signal in score.known_failures or (score.continues and source == "code" and value == 1)
            if not repeats and metric != BREACH:
                yield signal, 1 - value, quality_hypotheses(metric, bars)
        for seconds in score.latencies_s:
            yield "latency_p50_s", seconds > bars.latency_p50_s.alert, Hypotheses(0.35, 0.35, 0.3)
            yield "latency_p99_s", seconds > bars.latency_p99_s.alert, Hypotheses(0.004, 0.004, 0.016)
        if score.cost_usd is not None:
            yield from self._cost(score.cost_usd, bars.cost_multiple)
        erred = {mark.source for mark in score.marks if mark.status is Status.ERROR}
        if any(mark.source == "judge" for mark in score.marks):
            yield "judge_errors", "judge" in erred, _BROKEN
        if score.state:
            yield "unreadable", bool(score.unreadable) or "code" in erred, _BROKEN

    def observe(self, score: SessionScore, config: ProductionConfig, batch: int, now: float) -> list[str]:
        """The signals that this session tips into alarm. Every new breach does."""
        self.judgments_due += config.sample_rate if score.state else 0
        if any(mark.source == "judge" for mark in score.marks):
            self.judgments_due, self.last_judgment_at = 0, now
        breaches = {mark.signal for mark in score.news if mark.is_a_breach}
        for name in breaches:
            self.signals.setdefault(name, Cusum()).raise_now(batch, score.session_id)
            self.last_breach_at = now
        return sorted(breaches) + [
            name
            for name, failure, hypotheses in self._readings(score, config.metrics)
            if (self.signals.get(name) or self.signals.setdefault(name, Cusum())).observe(
                failure, hypotheses, batch, score.session_id
            )
        ]

    def let_time_pass(self, seconds: float) -> None:
        for test in self.signals.values():
            test.let_time_pass(seconds)

    def observe_gaps(self, traffic: Traffic, config: ProductionConfig, batch: int, now: float) -> list[str]:
        """The alarms that come from nothing happening. A breach's alarm ends that way."""
        if now - self.last_breach_at > _BREACH_ALARM_S:
            self.signals = {name: test for name, test in self.signals.items() if name.split("/")[0] != BREACH}
        still_silent = self.is_alarmed("silence") and self.last_session_at < now
        gaps = {"silence": still_silent or is_silent(traffic, self.last_session_at, now, config.silence_minutes)}
        overdue = self.judgments_due > _OVERDUE_RESULTS and now - self.last_judgment_at > _OVERDUE_S
        if overdue and config.judged_by == "agentcore_online":
            gaps["judge_errors"] = True
        raised = [name for name, wrong in gaps.items() if wrong and not self.is_alarmed(name)]
        self.signals |= {name: Cusum(alarmed=wrong, since_batch=batch) for name, wrong in gaps.items()}
        return raised
