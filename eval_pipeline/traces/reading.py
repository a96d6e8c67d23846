"""From a JSON document in any container, through any dialect, to records."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from eval_pipeline.calls.briefings import tools_in
from eval_pipeline.common.digests import digest
from eval_pipeline.traces import containers, dialects
from eval_pipeline.traces.dialects.gen_ai import GenAi
from eval_pipeline.traces.files import Complain
from eval_pipeline.traces.log_records import event_content, is_event, is_split_record, split_content
from eval_pipeline.traces.plugins import modules_of
from eval_pipeline.traces.span import Attributes, DamagedRecord, Span, as_mapping, first_of
from eval_pipeline.traces.trace_records import Kind, TraceRecord
from eval_pipeline.transcript import as_text

_UNPACKERS = [module.unpack for module in modules_of(containers)]
_DIALECTS: list[GenAi] = [module.DIALECT for module in modules_of(dialects)]
_ODD_SHAPES = (ArithmeticError, AttributeError, LookupError, RecursionError, SyntaxError, TypeError, ValueError)
_CONTEXT = "context."
_LABELS = ("user.id", "rollout.arm", "eval.case_id")
_TORN_TELEMETRY = re.compile(r'\s*[{\[].*?"(traceId|resourceSpans|spanId)"', re.S)
_TELEMETRY_KEYS = frozenset({"gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind"})


def spans_in(document: Any) -> Iterator[Span | DamagedRecord]:
    waiting = [document]
    while waiting:
        if isinstance(item := waiting.pop(), Span | DamagedRecord):
            yield item
        elif isinstance(item, list):
            waiting += reversed(item)
        elif isinstance(item, dict):
            waiting.append(_unpacked(item))
        elif isinstance(item, str) and _TORN_TELEMETRY.match(item):
            yield DamagedRecord()


def _unpacked(document: dict[str, Any]) -> Any:
    try:
        for unpack in _UNPACKERS:
            if (held := unpack(document)) is not None:
                return list(held)
    except _ODD_SHAPES:
        return DamagedRecord()
    return None if _TELEMETRY_KEYS.isdisjoint(as_mapping(document.get("attributes"))) else DamagedRecord()


def _attempt(fields: dict[str, Any], part: str, read: Callable[..., Any], *given: Any) -> Any:
    """One odd attribute must not cost the rest of the span."""
    try:
        return read(*given)
    except _ODD_SHAPES:
        fields["unread"] = part
        return None


def _error(span: Span) -> str | None:
    attributes = span.attributes
    said_to_fail = attributes.get("gen_ai.tool.status") in ("error", "failed", "failure") or attributes.get(
        "error.type"
    )
    if span.error is None and not said_to_fail:
        return None
    raised = dict(span.events).get("exception", {}).get("exception.message")
    return str(span.error or raised or "").partition("Traceback")[0] or "it failed"


def _application_fields(span: Span, dialect: GenAi, noted: Collection[str]) -> dict[str, Any]:
    """What the application set, on whichever span it had to hand."""
    tags: Attributes = span.resource | dialect.tags(span)
    fields: dict[str, Any] = {}
    if session_id := tags.get("session.id"):
        fields["session_id"] = as_text(session_id)
    elif session_id := dialect.conversation_id(span, tags):
        fields["session_id"], fields["session_is_implied"] = as_text(session_id), True
    if service := span.resource.get("service.name"):
        fields["service"] = str(service)
    for key, value in tags.items():
        if key.startswith(_CONTEXT):
            fields.setdefault("context", {})[key.removeprefix(_CONTEXT)] = value
        elif key in _LABELS:
            fields.setdefault("labels", {})[key] = str(value)
    if noted:
        for attributes in (tags, as_mapping(span.body), *(attributes for _, attributes in span.events)):
            if found := {key: attributes[key] for key in noted if key in attributes}:
                fields["noted"] = fields.get("noted", {}) | found
    return fields


def _span_fields(span: Span, dialect: GenAi) -> dict[str, Any]:
    fields: dict[str, Any] = {"parent_id": span.parent_id, "parent_is_local": span.parent_is_local}
    kind: Kind = _attempt(fields, "kind", dialect.kind, span) or "other"
    fields["kind"] = kind
    if kind == "other":
        return fields
    fields["name"] = _attempt(fields, "name", dialect.name, span, kind) or ""
    fields |= _attempt(fields, "ids", dialect.links, span, kind) or {}
    if span.start is None or span.end is None:
        fields["unread"] = "times"
    if kind == "step":
        return fields
    fields["scope"], fields["error"] = span.scope or type(dialect).__name__, _error(span)
    if kind == "tool":
        fields["content"] = _attempt(fields, "arguments or result", dialect.call, span)
        return fields if fields["name"] else fields | {"unread": "name"}
    fields["content"] = _attempt(fields, "messages", dialect.conversation, span, kind)
    fields["usage"] = _attempt(fields, "token counts", dialect.usage, span, kind)
    if listed := first_of(span.attributes, "gen_ai.agent.tools", "smolagents.tools_names"):
        fields["tools"] = [tool.name for tool in tools_in(as_text(listed))]
    return fields


def _log_fields(record: Span, is_noted: bool) -> dict[str, Any] | None:
    fields: dict[str, Any] = {"kind": "content"}
    if is_split_record(record):
        fields["content"] = _attempt(fields, "messages", split_content, record)
        return fields
    if is_event(record):
        fields["content"] = _attempt(fields, "messages", event_content, record)
    if not fields.get("content") and "unread" not in fields:
        if not is_noted:
            return None
        fields["kind"] = "other"
    # A span may have many such records, so each needs an id of its own.
    own_id = digest(json.dumps([record.name, record.end, record.attributes, record.body], default=str))[:16]
    return fields | {"parent_id": record.span_id, "span_id": f"{record.span_id}/{own_id}"}


def _storable(value: Any) -> Any:
    """JSON text may hold half of a surrogate pair, which nothing can write out again."""
    text = json.dumps(value, ensure_ascii=False, default=lambda model: model.model_dump())
    return json.loads(text.encode(errors="replace"))


def _record(span: Span, place: str, noted: Collection[str]) -> TraceRecord | None:
    dialect = _DIALECTS[-1] if span.is_log else next(each for each in _DIALECTS if each.recognises(span))
    fields = _application_fields(span, dialect, noted)
    own = _log_fields(span, "noted" in fields) if span.is_log else _span_fields(span, dialect)
    if own is None:
        return None
    end = span.end or span.start or 0
    fields |= {"trace_id": span.trace_id, "span_id": span.span_id, "start": span.start or 0, "end": end, "place": place}
    fields |= own
    fields["span_id"] = fields["span_id"] or digest(json.dumps([span.name, end, span.attributes], default=str))[:16]
    if not span.trace_id:
        if own["kind"] != "other":
            raise ValueError("it has no trace id")
        if "noted" not in fields:
            return None
        fields["trace_id"] = fields["span_id"]
    try:
        trace_record = TraceRecord(**fields)
        trace_record.model_dump_json()
    except ValueError:
        trace_record = TraceRecord(**_storable(fields))
    return trace_record


def records_in(document: Any, place: str, complain: Complain, noted: Collection[str] = ()) -> Iterator[TraceRecord]:
    """`noted` names attributes to carry in `TraceRecord.noted`, from whichever span, event or log record has them.

    Every span gives a record, since any may be the link between two others or have the session's id.
    """
    for span in spans_in(document):
        if isinstance(span, DamagedRecord):
            complain(f"{place}: it has a record that looks like a span, but is torn or of an unknown shape.")
            continue
        try:
            trace_record = _record(span, place, noted)
        except _ODD_SHAPES:
            complain(f"{place}: it has a span {'that cannot be read' if span.trace_id else 'with no trace id'}.")
            continue
        if trace_record:
            yield trace_record
