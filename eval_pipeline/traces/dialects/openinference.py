"""Arize's OpenInference: LangChain, LangGraph, LlamaIndex, smolagents, CrewAI and others."""

import re
from typing import Any

from eval_pipeline.traces.dialects.gen_ai import GenAi
from eval_pipeline.traces.messages import Message, numbered, read_message
from eval_pipeline.traces.payloads import messages_in, tool_content
from eval_pipeline.traces.span import Attributes, Span, as_mapping, first_of
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import decode_if_json

RANK = 50
SPAN_KIND = "openinference.span.kind"
_KINDS: dict[str, Kind] = {"AGENT": "agent", "CHAIN": "agent", "TOOL": "tool", "LLM": "chat"}
_SMOLAGENTS_STEP = re.compile(r"Step \d+")


def _message(flat: Attributes, role: str) -> Message:
    parts = [each.get("") for each in numbered(flat, "message.content")] + [
        {"type": each.get("message_content.type", "text"), "text": each.get("message_content.text")}
        for each in numbered(flat, "message.contents")
        if "message_content.text" in each
    ]
    calls = [
        {
            "id": each.get("tool_call.id"),
            "name": each.get("tool_call.function.name"),
            "arguments": each.get("tool_call.function.arguments"),
        }
        for each in numbered(flat, "message.tool_calls")
    ]
    if name := flat.get("message.function_call_name"):
        calls.append({"name": name, "arguments": flat.get("message.function_call_arguments_json")})
    fields = {
        "role": "tool" if "message.tool_call_id" in flat else flat.get("message.role"),
        "content": parts or flat.get("message.content"),
        "tool_calls": calls,
        "tool_call_id": flat.get("message.tool_call_id"),
        "name": flat.get("message.name"),
    }
    return read_message(fields, role)


def listed_messages(span: Span, side: str, role: str) -> list[Message]:
    return [_message(each, role) for each in numbered(span.attributes, f"llm.{side}_messages")]


class OpenInference(GenAi):
    def recognises(self, span: Span) -> bool:
        return SPAN_KIND in span.attributes

    def kind(self, span: Span) -> Kind:
        if not (kind := _KINDS.get(str(span.attributes[SPAN_KIND]).upper())):
            is_a_call = "tool.name" in span.attributes or "gen_ai.tool.name" in span.attributes
            return "tool" if is_a_call else "other"
        is_inner = "langgraph_node" in self.tags(span) or _SMOLAGENTS_STEP.fullmatch(span.name)
        return "step" if kind == "agent" and is_inner else kind

    def tags(self, span: Span) -> Attributes:
        return as_mapping(decode_if_json(span.attributes.get("metadata"))) | span.attributes

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        if kind != "tool":
            return {}
        call_id = first_of(self.tags(span), "tool.id", "tool_call.id", "gen_ai.tool.call.id", "lc_tool_call_id")
        return {"call_id": str(call_id or "")}

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        attributes = span.attributes
        given, returned = listed_messages(span, "input", "user"), listed_messages(span, "output", "assistant")
        # A chain lists only some of its messages.
        if kind != "chat" or not given:
            given = messages_in(attributes.get("input.value"), "user") or given
        if kind != "chat" or not returned:
            returned = messages_in(attributes.get("output.value"), "assistant") or returned
        if not returned and attributes[SPAN_KIND] == "AGENT" and isinstance(attributes.get("output.value"), str):
            returned = [Message("assistant", [attributes["output.value"]])]
        return (given, returned) if given or returned else super().messages(span, kind)

    def tool_definitions(self, span: Span) -> Any:
        listed = [decode_if_json(each.get("tool.json_schema")) for each in numbered(span.attributes, "llm.tools")]
        return listed or super().tool_definitions(span)

    def call(self, span: Span) -> Content | None:
        schema = as_mapping(decode_if_json(span.attributes.get("tool.parameters")))
        parameters = list(as_mapping(schema.get("properties", schema)))
        given = first_of(span.attributes, "input.value", "tool_call.function.arguments")
        content = tool_content(given, span.attributes.get("output.value"), parameters)
        is_bare = content and content.args is not None and not isinstance(content.args, dict)
        if content and is_bare and not str(given).lstrip().startswith(("{", "__REDACTED__")):
            content.args, content.lone_argument = None, str(given)
        return content or super().call(span)


DIALECT = OpenInference()
