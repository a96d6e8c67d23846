"""The message and reply shapes that the python, http and agentcore adapters share."""

import re
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, StrictStr, ValidationError, model_validator

from eval_pipeline.calls.briefings import tools_in
from eval_pipeline.calls.failures import reported_error
from eval_pipeline.common.errors import AgentError
from eval_pipeline.common.limits import MAX_CALLS_PER_TURN
from eval_pipeline.config.models import Price
from eval_pipeline.models.usage import Usage
from eval_pipeline.transcript import Briefing, ToolCall, Turn, decode_if_json

_HARMLESS_KEY = re.compile(r"(?i)id$|^type$|time|latency|duration|^(is_error|status)$")


class _Call(BaseModel, extra="allow"):
    name: StrictStr
    args: Annotated[dict[str, Any] | None, BeforeValidator(decode_if_json)] = Field(
        None, validation_alias=AliasChoices("args", "arguments", "input", "parameters")
    )
    result: Any = Field(None, validation_alias=AliasChoices("result", "output"))
    error: Any = None
    agent: StrictStr | None = None
    nested: bool = False
    listed_as: StrictStr | None = None

    @model_validator(mode="after")
    def _nothing_hidden(self) -> Self:
        # Arguments or a result under another key would escape every grader.
        unread = [key for key, value in (self.model_extra or {}).items() if value and not _HARMLESS_KEY.search(key)]
        if unread and (self.args is None or (self.result is None and not self.error)):
            raise ValueError(f"the key {unread[0]!r} is unknown. Use args, and result or error")
        return self

    def as_call(self) -> ToolCall:
        return ToolCall(
            name=self.name,
            args=self.args or {},
            result=decode_if_json(self.result),
            error=reported_error({"error": self.error, **(self.model_extra or {})}, self.result),
            agent=self.agent,
            nested=self.nested,
            listed_as=self.listed_as,
        )


class _Reply(BaseModel):
    output: StrictStr
    tool_calls: list[_Call] | None = Field(None, max_length=MAX_CALLS_PER_TURN)
    usage: Usage | None = None
    instructions: Any = None
    """Any but text is ignored, since an agent may use this key for something else."""
    tools: str = "[]"


def chat_messages(history: list[Turn], turn: Turn) -> list[dict[str, str]]:
    earlier = [
        {"role": role, "content": text}
        for past in history
        for role, text in (("user", past.input), ("assistant", past.output))
    ]
    return [*earlier, {"role": "user", "content": turn.input}]


def _salvage(turn: Turn, saved: dict[str, Any]) -> None:
    listed = saved.get("tool_calls")
    turn.tool_calls = [ToolCall(name=name) for name in saved.get("names", [])]
    if isinstance(listed, list):
        turn.calls_observed = True
        for each in listed:
            try:
                turn.tool_calls.append(_Call.model_validate(each).as_call())
            except ValidationError:
                turn.calls_observed = False
                with suppress(ValidationError, TypeError, KeyError):
                    turn.tool_calls.append(ToolCall(name=each["name"]))


def record_reply(turn: Turn, returned: dict[str, Any], price: Price | None) -> None:
    """Fill in the turn from what `snapshot_reply` made of the agent's reply."""
    if "problem" in returned:
        _salvage(turn, returned)
        raise AgentError(returned["problem"])
    try:
        reply = _Reply.model_validate(returned["reply"])
    except ValidationError as error:
        _salvage(turn, {"tool_calls": returned["reply"].get("tool_calls")})
        problem = error.errors()[0]
        raise AgentError(f"the reply's `{'.'.join(map(str, problem['loc']))}` is wrong: {problem['msg']}") from None
    turn.output = reply.output
    instructions = reply.instructions if isinstance(reply.instructions, str) else ""
    turn.briefings = (Briefing(instructions, tools_in(reply.tools)),)
    turn.calls_observed = reply.tool_calls is not None
    turn.usage = reply.usage and reply.usage.priced(price)
    turn.tool_calls = [call.as_call() for call in reply.tool_calls or []]
