"""OpenTelemetry's own conventions for GenAI, in the older events and the newer attributes."""

from typing import Any

from eval_pipeline.models.usage import Usage
from eval_pipeline.traces.messages import Message, content_of, message_of, read_message, read_messages
from eval_pipeline.traces.payloads import tool_content
from eval_pipeline.traces.span import Attributes, Span, as_mapping, first_of
from eval_pipeline.traces.tokens import usage_in
from eval_pipeline.traces.trace_records import Content, Kind
from eval_pipeline.transcript import as_text, decode_if_json

RANK = 100
OPERATION = "gen_ai.operation.name"
ROLES_OF_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_KINDS: dict[str, Kind] = {
    "invoke_agent": "agent",
    "invoke_workflow": "agent",
    "execute_task": "step",
    "execute_tool": "tool",
    "chat": "chat",
    "generate_content": "chat",
    "text_completion": "chat",
}
_NAMES = {
    "tool": ("gen_ai.tool.name", "tool.name"),
    "chat": ("gen_ai.request.model", "gen_ai.response.model", "llm.model_name"),
}


def with_events(span: Span) -> Attributes:
    """The newer attributes may be on the span or on its events."""
    if not span.events:
        return span.attributes
    return span.attributes | {key: value for _, attributes in span.events for key, value in attributes.items()}


def _chosen(event: Attributes) -> Message:
    message = decode_if_json(event.get("message"))
    if isinstance(message, dict) and (message.keys() & {"role", "tool_calls"} or message.keys() == {"content"}):
        return read_message(message, "assistant")
    return read_message(event | {"role": "assistant", "content": first_of(event, "message", "content")}, "assistant")


def _event_messages(span: Span) -> tuple[list[Message], list[Message]]:
    given, returned = [], []
    for name, attributes in span.events:
        event = as_mapping(decode_if_json(attributes.get("gen_ai.event.content"))) or attributes
        if role := ROLES_OF_EVENTS.get(name):
            given.append(read_message(event | {"role": role}, role))
        elif name == "gen_ai.choice" and not event.get("index"):
            returned = [_chosen(event)]
    return given, returned


class GenAi:
    """Any of its methods but `recognises` may raise. The span is then kept, and said to be partly unread."""

    def recognises(self, span: Span) -> bool:
        return True

    def kind(self, span: Span) -> Kind:
        if (operation := span.attributes.get(OPERATION)) is not None:
            if kind := _KINDS.get(str(operation)):
                return kind
        elif "gen_ai.request.model" in span.attributes and not span.name.startswith(("embed", "create_agent")):
            return _KINDS.get(span.name.partition(" ")[0], "chat")
        if "gen_ai.tool.name" in span.attributes:
            return "tool"
        return _KINDS[verb] if (verb := span.name.partition(" ")[0]) in ("execute_tool", "invoke_agent") else "other"

    def name(self, span: Span, kind: Kind) -> str:
        named = first_of(span.attributes, *_NAMES.get(kind, ("gen_ai.agent.name", "agent.name")))
        if named is None:
            return "" if kind == "chat" else span.name.removeprefix("execute_tool").removeprefix("invoke_agent").strip()
        return as_text(named[0] if isinstance(named, list) and len(named) == 1 else named)

    def tags(self, span: Span) -> Attributes:
        """Where the application's own attributes are, such as `context.KEY`."""
        return span.attributes

    def conversation_id(self, span: Span, tags: Attributes) -> Any:
        return first_of(
            tags, "gen_ai.conversation.id", "session_id", "thread_id", "conversation_id", "langfuse.session.id"
        )

    def links(self, span: Span, kind: Kind) -> dict[str, Any]:
        """Fields of its `TraceRecord` that tie it to other spans."""
        return {"call_id": str(span.attributes.get("gen_ai.tool.call.id") or "")} if kind == "tool" else {}

    def usage(self, span: Span, kind: Kind) -> Usage | None:
        """An agent's counts only where no model call inside it has any."""
        if kind == "chat":
            return usage_in(span.attributes, cached_apart="botocore" in span.scope)
        usage = usage_in(span.attributes)
        return usage if usage.input_tokens or usage.output_tokens else None

    def messages(self, span: Span, kind: Kind) -> tuple[list[Message], list[Message]]:
        """Those given, and those returned."""
        attributes = with_events(span)
        given, returned = _event_messages(span)
        given = read_messages(first_of(attributes, "gen_ai.input.messages", "gen_ai.prompt"), "user") or given
        newer = read_messages(first_of(attributes, "gen_ai.output.messages", "gen_ai.completion"), "assistant")
        if system := attributes.get("gen_ai.system_instructions"):
            given = [message_of("system", system), *given]
        return given, newer or returned

    def tool_definitions(self, span: Span) -> Any:
        return span.attributes.get("gen_ai.tool.definitions")

    def conversation(self, span: Span, kind: Kind) -> Content | None:
        content = content_of(*self.messages(span, kind))
        if definitions := self.tool_definitions(span):
            content = content or Content()
            content.tool_definitions = as_text(definitions)
        return content

    def call(self, span: Span) -> Content | None:
        attributes, events = with_events(span), dict(span.events)
        given = first_of(attributes, "gen_ai.tool.call.arguments", "gen_ai.tool.arguments", "gen_ai.tool.input")
        returned = first_of(attributes, "gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output")
        if given is None:
            messages = read_messages(attributes.get("gen_ai.input.messages"), "tool")
            requested = [each.args for message in messages for each in message.requests]
            given = requested[-1] if requested else events.get("gen_ai.tool.message", {}).get("content")
        if returned is None:
            messages = read_messages(attributes.get("gen_ai.output.messages"), "tool")
            results = [each.result for message in messages for each in message.outcomes]
            returned = results[-1] if results else events.get("gen_ai.choice", {}).get("message")
        return tool_content(given, returned)


DIALECT = GenAi()
