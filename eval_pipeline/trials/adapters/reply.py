"""The message and reply shapes that the python, http and agentcore adapters share."""

from collections.abc import Mapping
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, StrictStr, ValidationError
from pydantic_core import PydanticSerializationError, from_json, to_json

from eval_pipeline.config.models import Price
from eval_pipeline.errors import AgentError
from eval_pipeline.limits import MAX_CALLS_PER_TURN, MAX_NESTING, MAX_REPLY_BYTES, MB, nested_too_deeply
from eval_pipeline.models.usage import Usage
from eval_pipeline.trials.transcript import ToolCall, Turn, as_text, decode_if_json

TOO_LARGE = f"the reply is over the limit of {MAX_REPLY_BYTES // MB} MB"


class _Call(BaseModel):
    name: StrictStr
    args: dict[str, Any] | None = Field(None, validation_alias=AliasChoices("args", "arguments", "input"))
    result: Any = None
    error: Any = None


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


def record_reply(turn: Turn, returned: Any, price: Price | None) -> None:
    if isinstance(returned, str):
        returned = {"output": returned}
    if not isinstance(returned, Mapping):
        raise AgentError(f"the agent returned {type(returned).__name__}, not a dict with output and tool_calls")
    if not isinstance(returned.get("output"), str):
        raise AgentError(f"the reply's `output` is {type(returned.get('output')).__name__}, not text")
    try:
        reply = _Reply.model_validate(snapshot(dict(returned)))
    except ValidationError as error:
        problem = error.errors()[0]
        raise AgentError(f"the reply's `{'.'.join(map(str, problem['loc']))}` is wrong: {problem['msg']}") from None
    turn.output = reply.output
    turn.calls_observed = reply.tool_calls is not None
    turn.usage = reply.usage and reply.usage.priced(price)
    turn.tool_calls = [
        ToolCall(
            name=call.name,
            args=call.args or {},
            result=decode_if_json(call.result),
            error=as_text(call.error) if call.error else None,
        )
        for call in reply.tool_calls or []
    ]
