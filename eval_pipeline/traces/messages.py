"""Chat messages as OTel, OpenAI, Anthropic, Bedrock, Gemini and LangChain write them, read into one shape."""

import re
from dataclasses import dataclass, field
from typing import Any

from eval_pipeline.calls.failures import decoded
from eval_pipeline.traces.span import Attributes, as_list, as_mapping, first_of
from eval_pipeline.traces.trace_records import CallOutcome, CallRequest, Content
from eval_pipeline.transcript import as_text, decode_if_json

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "agent": "assistant", "developer": "system"}
_ROLES |= {"function": "tool", "aimessagechunk": "assistant", "tool-response": "tool", "tool-call": "assistant"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "AIMessageChunk")
_TEXTS = ("text", "input_text", "output_text", "refusal")
_REQUESTS = ("tool_call", "tool_use", "tool-call", "function_call", "function", "server_tool_call", "server_tool_use")
_OUTCOMES = ("tool_call_response", "tool_result", "tool-result", "function_call_output", "server_tool_call_response")
_BLOCK_KEYS = frozenset("text json image document video toolUse toolResult reasoningContent cachePoint".split())
_BLOCK_TYPES = (*_TEXTS, *_REQUESTS, *_OUTCOMES, "reasoning", "thinking", "image", "image_url")
_CALL_IDS = ("toolUseId", "tool_use_id", "tool_call_id", "toolCallId", "call_id", "id")
_CALLED_IN_TORN_JSON = re.compile(
    r'"(?:tool_call|tool_use|toolUse|function_call|function)"[^\[\]]{0,120}?"name": ?"([^"]+)"'
)
_WITHHELD = ("[REDACTED]", "__REDACTED__")


@dataclass(slots=True)
class Message:
    role: str
    texts: list[str] = field(default_factory=list)
    requests: list[CallRequest] = field(default_factory=list)
    outcomes: list[CallOutcome] = field(default_factory=list)
    damaged: bool = False

    @property
    def text(self) -> str:
        return "\n".join(self.texts)


def blocks_in(value: Any) -> list[dict[str, Any]] | None:
    """None unless it is a list of content blocks, perhaps as JSON."""
    listed = decode_if_json(value)
    if not isinstance(listed, list) or not listed:
        return None
    for block in listed:
        if not isinstance(block, dict):
            return None
        if not (block.keys() <= _BLOCK_KEYS and len(block) == 1) and block.get("type") not in _BLOCK_TYPES:
            return None
    return listed


def tool_result(value: Any) -> Any:
    """Without the content blocks that carry it."""
    value = decode_if_json(value)
    if not isinstance(value, list) or not (blocks := blocks_in(value)):
        return value
    carried = [first_of(block, "json", "text", "content") for block in blocks]
    values = [block if each is None else decode_if_json(each) for block, each in zip(blocks, carried, strict=True)]
    return values[0] if len(values) == 1 else values


def _add_request(message: Message, call: Attributes) -> None:
    function = as_mapping(call.get("function")) or call
    name = first_of(function, "name", "toolName", "tool.name")
    args = decoded(first_of(function, "arguments", "args", "input", "tool.args"))
    message.damaged |= not isinstance(name, str)
    if name is not None:
        message.requests.append(CallRequest(id=str(first_of(call, *_CALL_IDS) or ""), name=as_text(name), args=args))


def _add_outcome(message: Message, given: Attributes) -> None:
    message.outcomes.append(
        CallOutcome(
            id=str(first_of(given, *_CALL_IDS) or ""),
            name=str(first_of(given, "name", "toolName") or ""),
            result=tool_result(first_of(given, "response", "result", "output", "content")),
            failed=given.get("status") == "error" or first_of(given, "is_error", "isError") is True,
        )
    )


def _add_part(message: Message, part: Any) -> None:
    if not isinstance(part, dict):
        message.damaged |= not isinstance(part, str | int | float)
        message.texts += [str(part)] if isinstance(part, str | int | float) else []
    elif (kind := part.get("type")) in _TEXTS or (kind is None and part.get("text") is not None):
        if not part.get("thought"):
            message.texts.append(as_text(first_of(part, "content", "text", "refusal") or ""))
    elif kind in _REQUESTS:
        _add_request(message, part)
    elif kind in _OUTCOMES:
        _add_outcome(message, part)
    elif call := first_of(part, "toolUse", "function_call", "functionCall"):
        _add_request(message, as_mapping(call))
    elif outcome := first_of(part, "toolResult", "function_response", "functionResponse"):
        _add_outcome(message, as_mapping(outcome))
    elif kind is None and isinstance(part.get("content"), str):
        message.texts.append(part["content"])


def message_of(role: str, content: Any) -> Message:
    """`content` is text, or parts, which may be JSON."""
    message = Message(role)
    blocks = blocks_in(content) if isinstance(content, str) else None
    for part in as_list(blocks or content):
        _add_part(message, part)
    message.damaged |= content in _WITHHELD
    return message


def langchain_fields(item: Any) -> Attributes | None:
    """Of a message in any of the forms that LangChain serialises one to."""
    item = as_mapping(item)
    if "lc" in item and (class_name := str(as_list(item.get("id") or "")[-1])).endswith(("Message", "MessageChunk")):
        return as_mapping(item.get("kwargs")) | {"type": class_name.partition("Message")[0].lower()}
    if item.get("type") in _LANGCHAIN_TYPES:
        fields = as_mapping(item.get("data")) or item
        return fields | {"type": item["type"]} if "content" in fields else None
    return None


def is_message(item: Any) -> bool:
    return isinstance(item, dict) and ("role" in item or langchain_fields(item) is not None)


def read_message(item: Any, role: str) -> Message:
    """`role` is for one that names none."""
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str):
        item = {"role": item[0], "content": item[1]}
    if not isinstance(item, dict):
        return message_of(role, item) if isinstance(item, str) else Message(role, damaged=True)
    if "role" not in item and (fields := langchain_fields(item)):
        item = fields | {"role": fields["type"]}
    elif "role" not in item and "parts" not in item and "tool_calls" not in item and item.keys() != {"content"}:
        # OpenAI's Responses API lists calls and their results beside the messages.
        message = message_of("assistant" if item.get("type") in (*_REQUESTS, "reasoning") else role, item)
        message.damaged |= "type" not in item and not (message.texts or message.requests or message.outcomes)
        return message
    named = str(item.get("role") or role).lower()
    message = message_of(_ROLES.get(named, named), first_of(item, "parts", "content", "contents", "refusal"))
    if message.role == "tool" and not (message.outcomes or message.requests):
        message.texts = []
        _add_outcome(message, item if "content" in item else item | {"content": item.get("parts")})
    # Anthropic's messages through LangChain have each call twice.
    known = {each.id for each in message.requests if each.id}
    for call in map(as_mapping, as_list(decode_if_json(item.get("tool_calls") or item.get("function_call")))):
        if str(call.get("id")) not in known:
            _add_request(message, call)
    return message


def read_messages(value: Any, role: str) -> list[Message]:
    """From a list or a single one, perhaps as JSON. Plain text is one message from `role`."""
    value = decoded(value)
    if isinstance(value, str) and re.match(r"\s*\[\s*\{", value):
        names = _CALLED_IN_TORN_JSON.findall(value) if role == "assistant" else []
        return [Message(role, requests=[CallRequest(name=name) for name in names], damaged=True)]
    return [read_message(decode_if_json(item), role) for item in as_list(value)]


def numbered(attributes: Attributes, prefix: str) -> list[Attributes]:
    """The items of a list that was flattened to `prefix.0.key`, `prefix.1.key` and so on."""
    items: dict[int, Attributes] = {}
    start = f"{prefix}."
    for key, value in attributes.items():
        if key.startswith(start):
            number, _, rest = key[len(start) :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _is_prompt(message: Message) -> bool:
    """Some providers send tools' results in the user's name."""
    return message.role == "user" and not message.requests and not message.outcomes


def content_of(given: list[Message], returned: list[Message]) -> Content | None:
    """What a model or an agent was asked and what it answered. Whatever came before the last prompt is left out."""
    if not given and not returned:
        return None
    said = [*given, *returned]
    asked = next((at for at in range(len(said) - 1, -1, -1) if _is_prompt(said[at])), -1)
    # An agent's final state repeats its prompt, and may have further ones that the agent itself wrote.
    prompts = [each for each in given if _is_prompt(each)] or [each for each in returned if _is_prompt(each)]
    is_history = asked >= len(given)
    fields: dict[str, Any] = {}
    if prompts:
        fields["prompt"] = prompts[-1].text
    if system := [each.text for each in said if each.role == "system"]:
        fields["instructions"] = "\n".join(dict.fromkeys(system))
    if any(each.damaged for each in said):
        fields["damaged"] = True
    for at, message in enumerate(said[asked + 1 :], asked + 1):
        for request in message.requests:
            request.recalled = is_history or at < len(given)
            fields.setdefault("requests", []).append(request)
        if message.outcomes:
            fields.setdefault("outcomes", []).extend(message.outcomes)
    return Content(**fields, **_reply(said[max(asked + 1, len(given)) :]))


def _reply(messages: list[Message]) -> dict[str, Any]:
    """The last thing said is the answer, unless a tool call follows it. The rest are asides."""
    if not messages:
        return {}
    last_call = max((at for at, each in enumerate(messages) if each.requests or each.outcomes), default=-1)
    after = [each for each in messages[last_call + 1 :] if each.role == "assistant"]
    final = next((each for each in reversed(after) if each.texts), after[-1] if after else None)
    asides = [each.text for each in messages if each.role == "assistant" and each is not final and each.text.strip()]
    answer = final.text.rstrip("\n") if final else None
    return {"asides": asides, "answer": answer} if asides else {"answer": answer}
