"""Vercel's AI SDK."""

from typing import Any

from eval_pipeline.traces.dialects.gen_ai import GenAi
from eval_pipeline.traces.messages import Message, message_of, read_message, read_messages
from eval_pipeline.traces.payloads import messages_in, tool_content
from eval_pipeline.traces.span import Attributes, Span, as_mapping, first_of
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import decode_if_json

RANK = 80
_OPERATION, _METADATA = "ai.operationId", "ai.telemetry.metadata."


class VercelAi(GenAi):
    def recognises(self, span: Span) -> bool:
        return _OPERATION in span.attributes

    def kind(self, span: Span) -> Kind:
        operation = str(span.attributes[_OPERATION])
        if operation == "ai.toolCall":
            return "tool"
        if operation.startswith(("ai.generate", "ai.stream")):
            return "chat" if ".do" in operation else "agent"
        return super().kind(span)

    def name(self, span: Span, kind: Kind) -> str:
        return str(span.attributes.get("ai.toolCall.name") or super().name(span, kind))

    def tags(self, span: Span) -> Attributes:
        return {key.removeprefix(_METADATA): value for key, value in span.attributes.items()}

    def conversation_id(self, span: Span, tags: Attributes) -> Any:
        return tags.get("sessionId") or super().conversation_id(span, tags)

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        return {"call_id": str(span.attributes.get("ai.toolCall.id", ""))}

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        attributes = span.attributes
        given = read_messages(attributes.get("ai.prompt.messages"), "user")
        if prompt := as_mapping(decode_if_json(attributes.get("ai.prompt"))):
            given = [message_of("system", prompt.get("system")), *messages_in(prompt, "user")]
        text, calls = (
            first_of(attributes, "ai.response.text", "ai.response.object"),
            attributes.get("ai.response.toolCalls"),
        )
        if text is None and calls is None:
            return given, []
        return given, [read_message({"role": "assistant", "content": text, "tool_calls": calls}, "assistant")]

    def call(self, span: Span) -> Content | None:
        given = first_of(span.attributes, "ai.toolCall.args", "ai.toolCall.input")
        return tool_content(given, first_of(span.attributes, "ai.toolCall.result", "ai.toolCall.output"))


DIALECT = VercelAi()
