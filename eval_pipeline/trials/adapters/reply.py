"""The message and reply shapes that the python, http and agentcore adapters share."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, StrictStr, ValidationError, model_validator
from pydantic_core import PydanticSerializationError, from_json, to_json

from eval_pipeline.config.models import Price
from eval_pipeline.errors import AgentError, shorten
from eval_pipeline.limits import MAX_CALLS_PER_TURN, MAX_NESTING, MAX_REPLY_BYTES, MB, nested_too_deeply
from eval_pipeline.models.usage import Usage
from eval_pipeline.transcript import ToolCall, Turn, as_text, decode_if_json

_HARMLESS_KEY = re.compile(r"(?i)id$|^type$|time|latency|duration")
_TROUBLE = re.compile(r"(?i)error|fail|exception|timed.?out")
TOO_LARGE = f"the reply is over the limit of {MAX_REPLY_BYTES // MB} MB"


class _Call(BaseModel, extra="allow"):
    name: StrictStr
    args: Annotated[dict[str, Any] | None, BeforeValidator(decode_if_json)] = Field(
        None, validation_alias=AliasChoices("args", "arguments", "input", "parameters")
    )
    result: Any = Field(None, validation_alias=AliasChoices("result", "output"))
    error: Any = None
    is_error: Any = None
    status: Any = None

    @model_validator(mode="after")
    def _nothing_hidden(self) -> Self:
        # Arguments or a result under another key would escape every grader.
        unread = [key for key, value in (self.model_extra or {}).items() if value and not _HARMLESS_KEY.search(key)]
        if unread and (self.args is None or (self.result is None and not self.error)):
            raise ValueError(f"the key {unread[0]!r} is unknown. Use args, and result or error")
        return self

    @property
    def failed(self) -> bool:
        """Frameworks say so in many ways, and one that is missed would read as a success."""
        extra = self.model_extra or {}
        return bool(
            self.error
            or self.is_error
            or _TROUBLE.search(str(self.status))
            or any(value and _TROUBLE.search(key) for key, value in extra.items())
            or False in (extra.get("ok"), extra.get("success"))
        )


class _Reply(BaseModel):
    output: StrictStr
    tool_calls: list[_Call] | None = Field(None, max_length=MAX_CALLS_PER_TURN)
    usage: Usage | None = None


def chat_messages(history: list[Turn], turn: Turn) -> list[dict[str, str]]:
    earlier = [
        {"role": role, "content": text}
        for past in history
        for role, text in (("user", past.input), ("assistant", past.output))
    ]
    return [*earlier, {"role": "user", "content": turn.input}]


def snapshot(value: Any) -> Any:
    """A bounded copy in plain JSON types: what is graded is what is stored, whatever the agent does next."""
    try:
        encoded = to_json(value, inf_nan_mode="strings", bytes_mode="base64", fallback=str)
        if len(encoded) > MAX_REPLY_BYTES:
            raise AgentError(TOO_LARGE)
        copied = from_json(encoded)
    except (PydanticSerializationError, ValueError) as error:
        raise AgentError(f"the reply cannot be stored as JSON: {error}") from None
    if encoded.count(b"[") + encoded.count(b"{") > MAX_NESTING and nested_too_deeply(copied):
        raise AgentError(f"the reply is nested more than {MAX_NESTING} levels deep")
    return copied


def _to_call(call: _Call) -> ToolCall:
    error = as_text(call.error or call.result or "the tool failed") if call.failed else None
    return ToolCall(name=call.name, args=call.args or {}, result=decode_if_json(call.result), error=error)


def _salvaged_calls(returned: Any) -> list[ToolCall]:
    listed = returned.get("tool_calls") if isinstance(returned, Mapping) else None
    named = [each for each in listed if isinstance(each, Mapping)] if isinstance(listed, list | tuple) else []
    with suppress(AgentError, ValidationError):
        return [_to_call(_Call.model_validate(each)) for each in snapshot(named)]
    names = (name for each in named if isinstance(name := each.get("name"), str) and name.isprintable())
    return [ToolCall(name=name) for name in dict.fromkeys(names)]


def record_reply(turn: Turn, returned: Any, price: Price | None) -> None:
    try:
        reply = _read_reply(returned)
    except AgentError:
        # A forbidden call must not hide behind a malformed reply.
        turn.tool_calls = _salvaged_calls(returned)
        raise
    turn.output = reply.output
    turn.calls_observed = reply.tool_calls is not None
    turn.usage = reply.usage and reply.usage.priced(price)
    turn.tool_calls = [_to_call(call) for call in reply.tool_calls or []]


def _read_reply(returned: Any) -> _Reply:
    if isinstance(returned, str):
        returned = {"output": returned}
    if not isinstance(returned, Mapping):
        raise AgentError(f"the agent returned {type(returned).__name__}, not a dict with output and tool_calls")
    if "output" not in returned:
        raise AgentError(f"the reply has no `output`, only {shorten(', '.join(map(str, returned)), 100) or 'nothing'}")
    if not isinstance(returned["output"], str):
        raise AgentError(f"the reply's `output` is {type(returned['output']).__name__}, not text")
    try:
        return _Reply.model_validate(snapshot(dict(returned)))
    except ValidationError as error:
        problem = error.errors()[0]
        raise AgentError(f"the reply's `{'.'.join(map(str, problem['loc']))}` is wrong: {problem['msg']}") from None
