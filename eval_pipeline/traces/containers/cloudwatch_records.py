"""Spans and log records as CloudWatch holds them, alone or as its APIs and exports wrap them."""

from collections.abc import Iterable
from typing import Any

from eval_pipeline.traces.span import as_mapping, attributes_of, first_of, from_otlp_fields
from eval_pipeline.transcript import decode_if_json

RANK = 10
_MARKS = frozenset({"traceId", "startTimeUnixNano", "start_time_unix_nano", "timeUnixNano", "time_unix_nano"})


def unpack(document: dict[str, Any]) -> Iterable[Any] | None:
    if not _MARKS.isdisjoint(document) and "startTime" not in document:
        resource = attributes_of(as_mapping(document.get("resource")).get("attributes"))
        scope = str(as_mapping(document.get("scope")).get("name", ""))
        is_span = "endTimeUnixNano" in document or "startTimeUnixNano" in document or "end_time_unix_nano" in document
        return [from_otlp_fields(document, resource, scope, is_log=not is_span)]
    if document.get("field") == "@message":
        return [decode_if_json(document.get("value"))]
    if (record := first_of(document, "raw_otel_json", "@message")) is not None:
        return [decode_if_json(record)]
    if isinstance(document.get("message"), str) and "timestamp" in document:
        return [decode_if_json(document["message"])]
    events = first_of(document, "logEvents", "results", "events")
    if not isinstance(events, list) or "name" in document:
        return None
    return [decode_if_json(each.get("message", each)) if isinstance(each, dict) else each for each in events]
