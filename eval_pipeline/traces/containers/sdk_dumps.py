"""Spans as an SDK prints them: Python's `to_json()`, and the plain dicts that evaluation tools make of its spans."""

from collections.abc import Iterable
from typing import Any

from eval_pipeline.traces.span import (
    Attributes,
    Span,
    as_mapping,
    attributes_of,
    events_of,
    first_of,
    hex_id,
    seconds,
    status_error,
)

RANK = 50
_NAMESPACES = frozenset("gen_ai llm openinference input output tool session user traceloop context".split())


def _flattened(attributes: Attributes, prefix: str = "") -> Attributes:
    """Some tools nest attributes by the dots in their names."""
    flat: Attributes = {}
    for key, value in attributes.items():
        is_a_value = key in ("value", "arguments", "result", "parameters") or not (prefix or key in _NAMESPACES)
        if isinstance(value, dict) and not is_a_value:
            flat |= _flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def _span(item: dict[str, Any], context: dict[str, Any]) -> Span:
    parent, resource = as_mapping(item.get("parent")), as_mapping(item.get("resource"))
    attributes = _flattened(attributes_of(item.get("attributes")))
    span = Span(
        trace_id=hex_id(context.get("trace_id"), 32),
        span_id=hex_id(context.get("span_id"), 16),
        attributes=attributes,
        resource=attributes_of(resource.get("attributes", resource)),
        scope=str(as_mapping(first_of(item, "scope", "instrumentation_scope")).get("name", "")),
        name=str(first_of(item, "name", "event_name") or attributes.get("event.name", "")),
        parent_id=hex_id(first_of(item, "parent_span_id", "parent_id") or parent.get("span_id"), 16),
        parent_is_local=not parent["is_remote"] if "is_remote" in parent else None,
        start=seconds(first_of(item, "start_time", "timestamp", "observed_timestamp")),
        end=seconds(first_of(item, "end_time", "timestamp", "observed_timestamp")),
        events=events_of(first_of(item, "events", "span_events")),
        error=status_error(
            item.get("status") or {"code": item.get("status_code"), "message": item.get("status_message")}
        ),
    )
    span.is_log, span.body = "start_time" not in item, item.get("body")
    return span


def unpack(document: dict[str, Any]) -> Iterable[Any] | None:
    if isinstance(listed := first_of(document, "spans", "traces"), list):
        return listed
    context = as_mapping(document.get("context"))
    context = context if "trace_id" in context else document
    return [_span(document, context)] if "trace_id" in context and "span_id" in context else None
