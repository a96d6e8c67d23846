"""Messages that were sent as log records, apart from their span: ADOT's split layout, and OTel's own events."""

from typing import Any

from eval_pipeline.traces.dialects.gen_ai import DIALECT, ROLES_OF_EVENTS
from eval_pipeline.traces.dialects.strands import STRANDS_SCOPE
from eval_pipeline.traces.messages import Message, content_of, is_message, message_of, read_messages
from eval_pipeline.traces.payloads import messages_in, tool_content
from eval_pipeline.traces.span import Span, as_list, as_mapping, first_of
from eval_pipeline.traces.trace_records import Content, combined
from eval_pipeline.transcript import decode_if_json

_EVENTS = frozenset({*ROLES_OF_EVENTS, "gen_ai.choice", "gen_ai.client.inference.operation.details"})
_PAYLOADS = ("message", "content", "gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.system_instructions")


def is_split_record(record: Span) -> bool:
    body = record.body
    return isinstance(body, dict) and any("messages" in as_mapping(body.get(side)) for side in ("output", "input"))


def is_event(record: Span) -> bool:
    return record.name in _EVENTS


def event_content(record: Span) -> Content | None:
    fields = record.attributes | as_mapping(decode_if_json(record.body))
    content = DIALECT.conversation(Span("", "", {}, {}, events=((record.name, fields),)), "chat")
    # Alone, a message of the history does not show which turn it belongs to.
    return None if record.name == "gen_ai.assistant.message" else content


def _payloads(body: Any, side: str) -> list[tuple[str, Any]]:
    found = []
    for message in as_list(as_mapping(body.get(side)).get("messages")):
        content = message["content"]
        inner = first_of(content, *_PAYLOADS) if isinstance(content, dict) else None
        # What the assistant said in earlier turns is listed as output too, under `content`.
        is_history = side == "output" and isinstance(content, dict) and "content" in content
        if not is_history or _holds_messages(inner):
            found.append((str(message.get("role")), content if inner is None else inner))
    return found


def _holds_messages(payload: Any) -> bool:
    if isinstance(payload, str) and '"parts"' not in payload:
        return False
    listed = decode_if_json(payload)
    return isinstance(listed, list) and bool(listed) and all(is_message(each) and "parts" in each for each in listed)


def _messages(payloads: list[tuple[str, Any]], from_strands: bool) -> list[Message]:
    messages = []
    for role, payload in payloads:
        if _holds_messages(payload):
            messages += read_messages(payload, role)
        elif from_strands or role not in ("user", "assistant"):
            messages.append(message_of(role, payload))
        else:
            messages += messages_in(payload, role)
    return messages


def split_content(record: Span) -> Content | None:
    """The record does not say what kind of span it belongs to, so it may be read both as a call and as a turn."""
    inputs, outputs = _payloads(record.body, "input"), _payloads(record.body, "output")[-1:]
    given, returned = inputs[-1][1] if inputs else None, outputs[-1][1] if outputs else None
    from_strands = record.scope == STRANDS_SCOPE
    if [role for role, _ in inputs] == ["tool"] and not _holds_messages(given):
        return tool_content(given, returned)
    asked, answered = _messages(inputs, from_strands), _messages(outputs, from_strands)
    if (asked or answered) and all(each.role == "tool" for each in (*asked, *answered)):
        args = [each.args for message in asked for each in message.requests]
        results = [each.result for message in answered for each in message.outcomes]
        return tool_content(args[-1] if args else None, results[-1] if results else None)
    readings = [content_of(asked, answered)]
    if not inputs or not from_strands:
        readings.append(tool_content(given, returned))
    found = [each for each in readings if each]
    return combined(found) if found else None
