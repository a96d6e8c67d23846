"""Mozilla's any-agent, whichever framework it runs."""

from eval_pipeline.traces.dialects.gen_ai import OPERATION, GenAi
from eval_pipeline.traces.messages import Message, read_message
from eval_pipeline.traces.payloads import tool_content
from eval_pipeline.traces.span import Span
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import as_text, decode_if_json

RANK = 70


class AnyAgent(GenAi):
    def recognises(self, span: Span) -> bool:
        attributes = span.attributes
        return (
            attributes.get(OPERATION) == "call_llm" or "gen_ai.tool.args" in attributes or "gen_ai.output" in attributes
        )

    def kind(self, span: Span) -> Kind:
        return "chat" if span.attributes.get(OPERATION) == "call_llm" else super().kind(span)

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        given, returned = super().messages(span, kind)
        if (output := span.attributes.get("gen_ai.output")) is None:
            return given, returned
        calls = decode_if_json(output)
        if isinstance(calls, list) and calls and all(isinstance(each, dict) and "tool.name" in each for each in calls):
            return given, [read_message({"tool_calls": calls}, "assistant")]
        return given, [Message("assistant", [as_text(output)])]

    def call(self, span: Span) -> Content | None:
        return tool_content(span.attributes.get("gen_ai.tool.args"), span.attributes.get("gen_ai.output"))


DIALECT = AnyAgent()
