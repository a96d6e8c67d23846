"""A span or log record, the same from every container."""

import base64
import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from eval_pipeline.transcript import decode_if_json

Attributes = dict[str, Any]
_KNOWS_IF_REMOTE, _IS_REMOTE = 0x100, 0x200
_ERROR_CODES = ("2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR")
_LAST_SECOND = 2**37


@dataclass(slots=True)
class Span:
    trace_id: str
    span_id: str
    attributes: Attributes
    resource: Attributes
    scope: str = ""
    """The instrumentation that wrote it."""
    name: str = ""
    parent_id: str = ""
    parent_is_local: bool | None = None
    """None where the container does not say."""
    start: float | None = None
    end: float | None = None
    events: tuple[tuple[str, Attributes], ...] = ()
    error: str | None = None
    """The message of an error status, which may be empty."""
    is_log: bool = False
    """Then `span_id` is that of the span which it is about."""
    body: Any = None


class DamagedRecord:
    """Stands where a container should have had a span."""


def as_mapping(value: Any) -> Attributes:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def first_of(mapping: Attributes, *keys: str) -> Any:
    for key in keys:
        if (value := mapping.get(key)) is not None:
            return value
    return None


def hex_id(value: Any, digits: int) -> str:
    """From hex, base64 or a number. Empty for none, which some write as zeros."""
    if not isinstance(value, str):
        return f"{value:0{digits}x}" if isinstance(value, int) and value else ""
    if value.endswith("="):
        with suppress(ValueError):
            value = base64.b64decode(value, altchars=b"-_").hex()
    value = value.removeprefix("0x")
    return "" if len(value) > 1 and not value.strip("0") else value.lower()


def seconds(value: Any, per_second: float = 1e9) -> float | None:
    """From a count since 1970, or an ISO date."""
    try:
        moment = float(value) / per_second
    except TypeError, OverflowError:
        return None
    except ValueError:
        try:
            date = datetime.fromisoformat(value)
        except ValueError:
            return None
        moment = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return moment if math.isfinite(moment) and 0 <= moment < _LAST_SECOND else None


def status_error(status: Any) -> str | None:
    fields = status if isinstance(status, dict) else {"code": status}
    if str(first_of(fields, "code", "status_code", "statusCode")).upper() not in _ERROR_CODES:
        return None
    return str(first_of(fields, "message", "description") or "")


def has_local_parent(flags: Any) -> bool | None:
    return not flags & _IS_REMOTE if isinstance(flags, int) and flags & _KNOWS_IF_REMOTE else None


def _plain(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    for kind, value in typed.items():
        if kind in ("arrayValue", "array_value"):
            return [_plain(each) for each in as_list(as_mapping(value).get("values"))]
        if kind in ("kvlistValue", "kvlist_value"):
            return attributes_of(as_mapping(value).get("values"))
        if kind in ("intValue", "int_value"):
            with suppress(ValueError, TypeError, OverflowError):
                return int(value)
        return value if kind.endswith(("Value", "_value")) else typed
    return None


def attributes_of(given: Any) -> Attributes:
    """From a mapping, or from a list of keys and values as OTLP and Jaeger have. Either may be JSON."""
    if isinstance(given := decode_if_json(given), dict):
        return given
    pairs = (pair for pair in as_list(given) if isinstance(pair, dict))
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in pairs}


def events_of(listed: Any) -> tuple[tuple[str, Attributes], ...]:
    if not listed:
        return ()
    events = map(as_mapping, as_list(listed))
    return tuple((str(first_of(each, "name", "event_name")), attributes_of(each.get("attributes"))) for each in events)


def from_otlp_fields(item: Attributes, resource: Attributes, scope: str, is_log: bool) -> Span:
    """`item` has OTLP's own field names, in either spelling."""
    get = item.get
    span = Span(
        hex_id(get("traceId") or get("trace_id"), 32),
        hex_id(get("spanId") or get("span_id"), 16),
        attributes_of(get("attributes")),
        resource,
        scope,
    )
    if is_log:
        span.is_log, span.body = True, _plain(get("body"))
        span.name = str(get("eventName") or get("event_name") or span.attributes.get("event.name") or "")
        span.start = span.end = seconds(get("timeUnixNano") or get("time_unix_nano")) or seconds(
            first_of(item, "observedTimeUnixNano", "observed_time_unix_nano")
        )
        return span
    span.name = str(get("name") or "")
    span.parent_id = hex_id(get("parentSpanId") or get("parent_span_id"), 16)
    span.parent_is_local = has_local_parent(get("flags"))
    span.start = seconds(get("startTimeUnixNano") or get("start_time_unix_nano") or 0)
    span.end = seconds(get("endTimeUnixNano") or get("end_time_unix_nano"))
    span.events, span.error = events_of(get("events")), status_error(get("status"))
    return span
