"""The few kinds of span and log record that a conversation is made of."""

from typing import Any, Literal

from pydantic import BaseModel

from eval_pipeline.calls.failures import reported_error
from eval_pipeline.models.usage import Usage
from eval_pipeline.storage.store import Record
from eval_pipeline.transcript import as_text, decode_if_json, result_of_blocks

STRANDS_SCOPE = "strands.telemetry.tracer"
_KINDS: dict[Any, Any] = {"invoke_agent": "agent", "execute_tool": "tool", "chat": "chat"}
_CONTEXT = "context."
_OTLP_ERROR = 2


class Content(BaseModel):
    prompt: str | None = None
    answer: str | None = None
    args: Any = None
    result: Any = None
    instructions: str | None = None
    tool_definitions: str | None = None
    """As JSON."""


class Piece(Record):
    kind: Literal["agent", "tool", "chat", "content"]
    trace_id: str
    span_id: str
    session_id: str | None = None
    service: str | None = None
    start: float = 0
    end: float
    name: str = ""
    """The tool's, or the model's."""
    error: str | None = None
    content: Content | None = None
    usage: Usage | None = None
    context: dict[str, Any] = {}
    labels: dict[str, str] = {}
    tools: list[str] = []
    noted: dict[str, Any] = {}
    """The attributes that the reader was asked to look out for."""
    place: str = ""
    """Where its source can find it again. Whoever reads the source sets it."""
    redacted: bool = False
    """The user's own words were changed."""


def _blocks(value: Any) -> list[dict[str, Any]] | None:
    decoded = decode_if_json(value)
    is_blocks = isinstance(decoded, list) and all(isinstance(block, dict) for block in decoded)
    return (
        decoded
        if is_blocks and all(block.keys() & {"text", "json", "image", "document"} for block in decoded)
        else None
    )


def _content(prompts: list[Any], arguments: list[Any], outputs: list[Any]) -> Content | None:
    if not outputs and not prompts and not arguments:
        return None
    content = Content(args=decode_if_json(arguments[-1]) if arguments else None)
    if prompts:
        blocks = _blocks(prompts[-1])
        content.prompt = "\n".join(block.get("text", "") for block in blocks) if blocks else as_text(prompts[-1])
    if outputs and arguments:
        content.result = result_of_blocks(blocks) if (blocks := _blocks(outputs[-1])) else decode_if_json(outputs[-1])
    elif outputs:
        content.answer = as_text(outputs[-1]).rstrip("\n")
    return content


def _system_prompt(value: Any) -> str:
    blocks = decode_if_json(value)
    if isinstance(blocks, list) and all(isinstance(block, dict) for block in blocks):
        return "\n".join(filter(None, (block.get("text", block.get("content")) for block in blocks)))
    return as_text(value)


def _split_content(body: dict[str, Any], briefed: bool) -> Content | None:
    def texts(side: str, role: str) -> list[Any]:
        found = [each["content"] for each in body.get(side, {}).get("messages", []) if each["role"] == role]
        return [each.get("content", each.get("message")) if isinstance(each, dict) else each for each in found]

    prompts, outputs = texts("input", "user"), texts("output", "assistant")
    content = _content(prompts, [] if prompts else texts("input", "tool"), outputs)
    if content and briefed:
        content.instructions = "\n".join(map(_system_prompt, texts("input", "system")))
    return content


def _parts(messages: Any, kind: str, key: str, role: str | None = None) -> list[Any]:
    chosen = [each for each in decode_if_json(messages) or [] if role in (None, each["role"])]
    return [part[key] for each in chosen[-1:] for part in each["parts"] if part["type"] == kind]


def _span_content(kind: str, span: dict[str, Any], briefed: bool) -> Content | None:
    """The unified layout, in the default convention or in the newer one of `gen_ai.input.messages`."""
    events = [(event["name"], event.get("attributes", {})) for event in span.get("events") or []]
    merged = {key: value for _, attributes in [("", span["attributes"]), *events] for key, value in attributes.items()}
    given, returned = merged.get("gen_ai.input.messages"), merged.get("gen_ai.output.messages")

    def texts(event: str, key: str) -> list[Any]:
        return [attributes[key] for name, attributes in events if name == event and key in attributes]

    def attribute(key: str) -> list[Any]:
        return [merged[key]] if key in merged else []

    outputs = texts("gen_ai.choice", "message")
    if kind == "agent":
        prompts = texts("gen_ai.user.message", "content") or _parts(given, "text", "content", "user")
        content = _content(prompts, [], outputs or _parts(returned, "text", "content"))
        if content and briefed:
            system = texts("gen_ai.system.message", "content") or attribute("gen_ai.system_instructions")
            content.instructions = "\n".join(map(_system_prompt, system))
            content.tool_definitions = as_text(merged.get("gen_ai.tool.definitions", []))
        return content
    arguments = texts("gen_ai.tool.message", "content") or _parts(given, "tool_call", "arguments")
    outputs = outputs or _parts(returned, "tool_call_response", "response") or attribute("gen_ai.tool.call.result")
    return _content([], arguments or attribute("gen_ai.tool.call.arguments"), outputs)


def _span_piece(kind: Any, span: dict[str, Any], common: dict[str, Any], briefed: bool) -> Piece:
    attributes, status = span["attributes"], span.get("status") or {}
    start, end = int(span["startTimeUnixNano"]) / 1e9, int(span["endTimeUnixNano"]) / 1e9
    name = attributes.get("gen_ai.tool.name" if kind == "tool" else "gen_ai.request.model", "")
    piece = Piece(kind=kind, start=start, end=end, name=name, **common)
    if kind == "chat":
        piece.usage = Usage(
            calls=1,
            input_tokens=attributes.get("gen_ai.usage.input_tokens", 0),
            output_tokens=attributes.get("gen_ai.usage.output_tokens", 0),
            cache_read_tokens=attributes.get("gen_ai.usage.cache_read_input_tokens", 0),
            cache_write_tokens=attributes.get("gen_ai.usage.cache_write_input_tokens", 0),
        )
        return piece
    piece.content = _span_content(kind, span, briefed)
    flags = {"status": status.get("code"), "failed": status.get("code") == _OTLP_ERROR}
    if reported_error(flags | {"outcome": attributes.get("gen_ai.tool.status")}, None):
        piece.error = str(status.get("message") or "it failed").partition("Traceback")[0] or "it failed"
    if kind == "agent":
        piece.context = {key.removeprefix(_CONTEXT): v for key, v in attributes.items() if key.startswith(_CONTEXT)}
        piece.labels = {
            key: str(attributes[key]) for key in ("user.id", "rollout.arm", "eval.case_id") if key in attributes
        }
        piece.tools = [str(tool) for tool in decode_if_json(attributes.get("gen_ai.agent.tools", []))]
    return piece


def _read(record: dict[str, Any], briefed: bool) -> Piece | None:
    attributes, from_strands = record["attributes"], record.get("scope", {}).get("name") == STRANDS_SCOPE
    session_id = attributes.get("session.id") or attributes.get("gen_ai.conversation.id")
    common = {
        "trace_id": record["traceId"],
        "span_id": record["spanId"],
        "session_id": session_id and str(session_id),
        "service": record.get("resource", {}).get("attributes", {}).get("service.name"),
    }
    if "body" in record:
        content = _split_content(record["body"], briefed) if from_strands else None
        return (
            Piece(kind="content", end=int(record["timeUnixNano"]) / 1e9, content=content, **common) if content else None
        )
    kind = _KINDS.get(attributes.get("gen_ai.operation.name"))
    # botocore reports the same model call again, with the same tokens.
    repeated = kind == "chat" and "botocore" in record.get("scope", {}).get("name", "")
    return _span_piece(kind, record, common, briefed) if kind and not repeated else None


def piece_of(record: Any, briefed: bool = False) -> Piece | None:
    """None for anything else: a log group also holds application logs and other libraries' spans.

    With `briefed` it has the system prompt and tool definitions, which are too long to redact for every live session.
    """
    try:
        piece = _read(record, briefed)
        if piece:
            piece.model_dump_json()
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        return None
    return piece
