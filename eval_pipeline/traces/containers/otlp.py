"""OTLP JSON, as a collector's file exporter or protobuf's own printer writes it."""

from collections.abc import Iterable, Iterator
from typing import Any

from eval_pipeline.traces.span import DamagedRecord, as_list, as_mapping, attributes_of, first_of, from_otlp_fields

RANK = 20
_SPANS, _LOGS = ("resourceSpans", "resource_spans"), ("resourceLogs", "resource_logs")
_SCOPES = (
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "instrumentation_library_spans"),
    *("scopeLogs", "scope_logs"),
)


def _records(batches: Any, are_logs: bool) -> Iterator[Any]:
    for batch in as_list(batches):
        resource = attributes_of(as_mapping(as_mapping(batch).get("resource")).get("attributes"))
        for group in as_list(first_of(batch, *_SCOPES)) if isinstance(batch, dict) else [batch]:
            if not isinstance(group, dict):
                yield DamagedRecord()
                continue
            scope = as_mapping(first_of(group, "scope", "instrumentationLibrary", "instrumentation_library"))
            for item in as_list(first_of(group, "spans", "logRecords", "log_records")):
                if isinstance(item, dict):
                    yield from_otlp_fields(item, resource, str(scope.get("name", "")), are_logs)
                else:
                    yield DamagedRecord()


def unpack(document: dict[str, Any]) -> Iterable[Any] | None:
    spans, logs = first_of(document, *_SPANS), first_of(document, *_LOGS)
    return None if spans is None and logs is None else [*_records(spans, False), *_records(logs, True)]
