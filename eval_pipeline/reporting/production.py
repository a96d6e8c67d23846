"""Production's metrics and sessions, as plain text."""

from collections.abc import Collection
from datetime import UTC, datetime

from eval_pipeline.common.errors import shorten
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.metrics import METRICS, bar_for
from eval_pipeline.production.monitoring import Measured
from eval_pipeline.production.scores import SessionScore
from eval_pipeline.reporting.text import Grid
from eval_pipeline.transcript import Transcript, as_text


def metrics_grid(measured: Measured, config: ProductionConfig) -> Grid:
    rows = []
    for each in measured.readings:
        bar = bar_for(each.metric, config.metrics, measured.watch.cost_baseline)
        limits = [f"{bar.target:.3g}", f"{bar.alert:.3g}"] if bar else ["", ""]
        bound = ("at most " if METRICS[each.metric].higher_is_better else "at least ") * each.is_a_bound
        rows.append([each.label, f"{bound}{each.value:.3g}", f"{each.samples:,}", *limits, each.standing(bar)])
    return Grid(["Metric", "Value", "Samples", "Target", "Alert", "Standing"], rows)


def conversation_lines(transcript: Transcript) -> list[str]:
    lines = []
    for turn in transcript.turns:
        calls = [f"  {call} -> {shorten(call.error or as_text(call.result))}" for call in turn.tool_calls]
        lines += [f"User: {turn.input}", *calls, f"Agent: {turn.said}"]
    return lines


def marks_grid(score: SessionScore) -> Grid:
    return Grid(["Grader", "Result", "Reason"], [[mark.grader, mark.status, mark.reason] for mark in score.marks])


def incidents_grid(incidents: list[Incident], open_ids: Collection[str]) -> Grid:
    rows = [
        [
            each.id,
            f"{datetime.fromtimestamp(each.opened_at, UTC):%d %b %Y, %H:%M}",
            "open" if each.id in open_ids else "handled",
            ", ".join(each.signals),
            "\n".join(each.examples[:3]),
        ]
        for each in incidents
    ]
    return Grid(["Incident", "Opened (UTC)", "Status", "Signals", "Example sessions"], rows)
