"""Grafana Tempo's exports and API replies, which are OTLP under other keys."""

from collections.abc import Iterable
from typing import Any

from eval_pipeline.traces.span import as_mapping

RANK = 30


def unpack(document: dict[str, Any]) -> Iterable[Any] | None:
    if isinstance(batches := document.get("batches"), list):
        return [{"resourceSpans": batches}]
    return [trace] if "resourceSpans" in (trace := as_mapping(document.get("trace"))) else None
