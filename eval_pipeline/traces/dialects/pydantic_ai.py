"""pydantic-ai's own instrumentation, and so Logfire's."""

from eval_pipeline.traces.dialects.gen_ai import GenAi
from eval_pipeline.traces.messages import Message, read_message, read_messages
from eval_pipeline.traces.payloads import tool_content
from eval_pipeline.traces.span import Attributes, Span, as_list, as_mapping, first_of
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import as_text, decode_if_json

RANK = 20
_MARKS = frozenset({"pydantic_ai.all_messages", "model_request_parameters", "all_messages_events", "tool_arguments"})
_OLDER_KINDS: dict[str, Kind] = {"agent run": "agent", "running tools": "step", "running output function": "step"}
_OUTPUT_TOOL = "final_result"
_RETRY = "Fix the errors and try again."


def _older_messages(events: object) -> tuple[list[Message], list[Message]]:
    listed = [as_mapping(each) for each in as_list(decode_if_json(events))]
    chosen = [read_message(each["message"], "assistant") for each in listed if "message" in each]
    return [read_message(each, "user") for each in listed if "message" not in each], chosen


class PydanticAi(GenAi):
    def recognises(self, span: Span) -> bool:
        is_own = span.scope == "pydantic-ai" or not _MARKS.isdisjoint(span.attributes)
        return is_own and "openinference.span.kind" not in span.attributes

    def kind(self, span: Span) -> Kind:
        if str(span.attributes.get("gen_ai.tool.name")).startswith(_OUTPUT_TOOL):
            return "step"
        return _OLDER_KINDS.get(span.name) or super().kind(span)

    def tags(self, span: Span) -> Attributes:
        return as_mapping(decode_if_json(span.attributes.get("metadata"))) | span.attributes

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        attributes = span.attributes
        given, returned = super().messages(span, kind)
        if older := first_of(attributes, "events", "all_messages_events"):
            given, returned = _older_messages(older)
        given += read_messages(attributes.get("pydantic_ai.all_messages"), "user")
        # The framework asks for a better answer in the user's name.
        given = [each for each in given if each.role != "user" or not each.text.endswith(_RETRY)]
        if (result := attributes.get("final_result")) is not None:
            returned = [Message("assistant", [as_text(result)])]
        # Structured output is the reply, though the model gives it as a call.
        listed = as_list(as_mapping(decode_if_json(attributes.get("model_request_parameters"))).get("output_tools"))
        output_tools = (_OUTPUT_TOOL, *(str(as_mapping(each).get("name")) for each in listed))
        for message in (*given, *returned):
            message.requests = [
                each
                for each in message.requests
                if kind == "chat" and each.name not in output_tools and not each.name.startswith(_OUTPUT_TOOL)
            ]
        return given, returned

    def call(self, span: Span) -> Content | None:
        older = tool_content(span.attributes.get("tool_arguments"), span.attributes.get("tool_response"))
        return older or super().call(span)


DIALECT = PydanticAi()
