"""Google's Agent Development Kit."""

from typing import Any

from eval_pipeline.models.usage import Usage
from eval_pipeline.traces.dialects.gen_ai import GenAi
from eval_pipeline.traces.messages import Message, message_of, read_messages
from eval_pipeline.traces.payloads import tool_content
from eval_pipeline.traces.span import Attributes, Span, as_list, as_mapping
from eval_pipeline.traces.tokens import usage_in
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import decode_if_json

RANK = 55
_ADK = "gcp.vertex.agent"
_MARKS = frozenset(f"{_ADK}.{name}" for name in ("llm_request", "tool_call_args", "invocation_id"))


def _decoded(span: Span, name: str) -> Attributes:
    value = decode_if_json(span.attributes.get(f"{_ADK}.{name}", {}))
    if not isinstance(value, dict):
        raise ValueError(name)
    return value


class GoogleAdk(GenAi):
    def recognises(self, span: Span) -> bool:
        return span.scope == _ADK or not _MARKS.isdisjoint(span.attributes)

    def kind(self, span: Span) -> Kind:
        # Calls made at once have a span each, and one more that sums them up.
        if span.name.endswith("(merged)") or span.attributes.get("gen_ai.tool.name") == "(merged tools)":
            return "step"
        if span.name.startswith(("invocation", "agent_run")):
            return "agent"
        return "chat" if span.name == "call_llm" else super().kind(span)

    def conversation_id(self, span: Span, tags: Attributes) -> Any:
        return tags.get(f"{_ADK}.session_id") or super().conversation_id(span, tags)

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        if span.name.startswith(("invoke_agent", "agent_run")):
            return {"parent_is_local": True}
        return super().links(span, kind) | {"hands_over": self.name(span, kind) == "transfer_to_agent"}

    def usage(self, span: Span, kind: Kind) -> Usage | None:
        counts = as_mapping(_decoded(span, "llm_response").get("usage_metadata"))
        if cached := counts.get("cached_content_token_count"):
            return usage_in({"gen_ai.usage.cache_read.input_tokens": cached} | span.attributes)
        return super().usage(span, kind)

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        request, response = _decoded(span, "llm_request"), _decoded(span, "llm_response")
        if not request and not response:
            return super().messages(span, kind)
        system = as_mapping(request.get("config")).get("system_instruction")
        # What another agent said is passed on in the user's name.
        given = [each for each in read_messages(request.get("contents"), "user") if each.texts[:1] != ["For context:"]]
        return [message_of("system", system)] * bool(system) + given, read_messages(
            response.get("content"), "assistant"
        )

    def tool_definitions(self, span: Span) -> Any:
        tools = as_list(as_mapping(_decoded(span, "llm_request").get("config")).get("tools"))
        declared = [each for tool in tools for each in as_list(as_mapping(tool).get("function_declarations"))]
        return declared or super().tool_definitions(span)

    def call(self, span: Span) -> Content | None:
        given, returned = (span.attributes.get(f"{_ADK}.{name}") for name in ("tool_call_args", "tool_response"))
        return tool_content(given, returned) or super().call(span)


DIALECT = GoogleAdk()
