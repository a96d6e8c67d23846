"""Jaeger's JSON, from its UI or its API."""

from collections.abc import Iterable
from typing import Any

from eval_pipeline.traces.span import DamagedRecord, Span, as_list, as_mapping, attributes_of, first_of, hex_id, seconds

RANK = 40
_MICROSECONDS = 1e6


def _span(item: dict[str, Any], processes: dict[str, Any]) -> Span:
    tags = attributes_of(item.get("tags"))
    process = as_mapping(item.get("process") or processes.get(str(item.get("processID"))))
    references = [as_mapping(each) for each in as_list(item.get("references"))]
    parents = [each.get("spanID") for each in references if each.get("traceID") in (None, item.get("traceID"))]
    start, duration = seconds(item.get("startTime"), _MICROSECONDS), seconds(item.get("duration", 0), _MICROSECONDS)
    logs = [attributes_of(as_mapping(each).get("fields")) for each in as_list(item.get("logs"))]
    failed = tags.get("otel.status_code") == "ERROR" or tags.get("error") in (True, "true")
    return Span(
        trace_id=hex_id(item.get("traceID"), 32),
        span_id=hex_id(item.get("spanID"), 16),
        attributes=tags,
        resource=attributes_of(process.get("tags")) | {"service.name": process.get("serviceName")},
        scope=str(first_of(tags, "otel.scope.name", "otel.library.name") or ""),
        name=str(item.get("operationName", "")),
        parent_id=hex_id(parents[0] if parents else item.get("parentSpanID"), 16),
        start=start,
        end=None if start is None or duration is None else start + duration,
        events=tuple((str(fields.get("event")), fields) for fields in logs),
        error=str(tags.get("otel.status_description", "")) if failed else None,
    )


def unpack(document: dict[str, Any]) -> Iterable[Any] | None:
    if "spanID" in document and "operationName" in document:
        return [_span(document, {})]
    if "processes" in document and "spans" in document:
        processes = as_mapping(document["processes"])
        return [
            _span(each, processes) if isinstance(each, dict) else DamagedRecord() for each in as_list(document["spans"])
        ]
    if "resourceSpans" in as_mapping(document.get("result")):
        return [document["result"]]
    return document["data"] if isinstance(document.get("data"), list) else None
