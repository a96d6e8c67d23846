"""Traceloop's OpenLLMetry, old and new."""

import json
from contextlib import suppress
from typing import Any

from eval_pipeline.traces.dialects.gen_ai import GenAi
from eval_pipeline.traces.messages import Message, numbered, read_message
from eval_pipeline.traces.payloads import messages_in, tool_content
from eval_pipeline.traces.span import Attributes, Span
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import decode_if_json

RANK = 60
_SPAN_KIND, _PROPERTY = "traceloop.span.kind", "traceloop.association.properties."
_MARKS = frozenset(
    {_SPAN_KIND, "traceloop.workflow.name", "llm.request.type", "gen_ai.prompt.0.role", "gen_ai.prompt.0.content"}
)
_KINDS: dict[str, Kind] = {"workflow": "agent", "agent": "agent", "task": "step", "tool": "tool"}


def _listed(span: Span, prefix: str, role: str) -> list[Message]:
    return [
        read_message(each | {"role": each.get("role"), "tool_calls": numbered(each, "tool_calls")}, role)
        for each in numbered(span.attributes, prefix)
    ]


def _entity(span: Span, side: str) -> Any:
    """It is written as JSON even where it is only text."""
    value = span.attributes.get(f"traceloop.entity.{side}")
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            return json.loads(value)
    return value


class OpenLlmetry(GenAi):
    def recognises(self, span: Span) -> bool:
        return not _MARKS.isdisjoint(span.attributes) or any(key.startswith(_PROPERTY) for key in span.attributes)

    def kind(self, span: Span) -> Kind:
        if kind := _KINDS.get(str(span.attributes.get(_SPAN_KIND))):
            return "step" if kind == "agent" and f"{_PROPERTY}langgraph_node" in span.attributes else kind
        if (request := span.attributes.get("llm.request.type")) is not None:
            return "chat" if request in ("chat", "completion") else "other"
        return super().kind(span)

    def name(self, span: Span, kind: Kind) -> str:
        named = (
            kind != "chat"
            and "gen_ai.tool.name" not in span.attributes
            and span.attributes.get("traceloop.entity.name")
        )
        return str(named or super().name(span, kind).removesuffix(".tool"))

    def tags(self, span: Span) -> Attributes:
        return {key.removeprefix(_PROPERTY): value for key, value in span.attributes.items()}

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        call_id = kind == "tool" and span.attributes.get(f"{_PROPERTY}lc_tool_call_id")
        return {"call_id": str(call_id)} if call_id else super().links(span, kind)

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        given, returned = super().messages(span, kind)
        if kind == "chat":
            given += _listed(span, "gen_ai.prompt", "user")
            return given, returned or _listed(span, "gen_ai.completion", "assistant")
        return (
            messages_in(_entity(span, "input"), "user") or given,
            messages_in(_entity(span, "output"), "assistant") or returned,
        )

    def tool_definitions(self, span: Span) -> Any:
        functions = numbered(span.attributes, "llm.request.functions")
        listed = [each | {"parameters": decode_if_json(each.get("parameters"))} for each in functions]
        return listed or super().tool_definitions(span)

    def call(self, span: Span) -> Content | None:
        given, returned = _entity(span, "input"), _entity(span, "output")
        content = tool_content(given, returned) or super().call(span)
        # LangChain's envelope has a lone argument as bare text.
        if content and isinstance(content.args, str) and '"input_str"' in str(given) and content.args[:1] != "{":
            content.args, content.lone_argument = None, content.args
        return content


DIALECT = OpenLlmetry()
