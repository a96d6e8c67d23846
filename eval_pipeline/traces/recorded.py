"""Trials recorded elsewhere, as OpenAI-style chat messages."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Discriminator, NonNegativeInt, StrictBool, Tag

from eval_pipeline.calls.briefings import read_tool
from eval_pipeline.calls.failures import reported_error
from eval_pipeline.common.errors import InputError
from eval_pipeline.config.layers import LayerName
from eval_pipeline.reading.text import read_json_lines
from eval_pipeline.reading.validation import Text, UserModel, validate
from eval_pipeline.transcript import FirstState, ToolCall, ToolDefinition, Transcript, Turn, as_text, decode_if_json
from eval_pipeline.world.changes import Bases, differences

_SIMULATOR_STOPS = re.compile(r"###[A-Z_-]+###")
_THANKS_OR_GOODBYE = frozenset("thanks thank thx cheers bye goodbye appreciate appreciated".split())
_PLEASANTRIES = _THANKS_OR_GOODBYE | frozenset(
    "a again all alright and assistance awesome brilliant care day else evening everything excellent for good got "
    "great have help helpful i is it lot lovely many much need needed nice no nothing now ok okay one perfect really s "
    "see so take that thats the today too very was weekend will be wonderful you your".split()
)


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function


class ChatMessage(BaseModel, extra="allow"):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Any = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None
    function_call: _Function | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list) and all(isinstance(part, dict) and "type" in part for part in self.content):
            return "\n".join(str(part.get("text") or part.get("refusal") or "") for part in self.content)
        return (self.refusal or "") if self.content is None else as_text(self.content)


class _BeforeAndAfter(UserModel):
    before: dict[str, Any]
    after: dict[str, Any]


_States = Annotated[
    Annotated[_BeforeAndAfter, Tag("[pair]")] | Annotated[list[dict[str, Any]], Tag("[each turn]")],
    Discriminator(lambda state: "[each turn]" if isinstance(state, list) else "[pair]"),
]


def _to_tool(listed: Any) -> ToolDefinition:
    if tool := read_tool(listed):
        return tool
    raise ValueError("give the tool's name, or its definition as OpenAI takes it")


class _RecordedTrial(UserModel):
    case_id: Text
    trial: NonNegativeInt
    messages: list[ChatMessage]
    tools: list[Annotated[ToolDefinition, BeforeValidator(_to_tool)]] | None = None
    checks: dict[LayerName, StrictBool] = {}
    state: _States | None = None
    """A list has the state before the first turn, and after each."""


def _to_call(function: _Function) -> ToolCall:
    args = decode_if_json(function.arguments or {})
    if isinstance(args, dict):
        return ToolCall(name=function.name, args=args)
    return ToolCall(name=function.name, error=f"the arguments are not a JSON object: {as_text(args)}")


def _answer(call: ToolCall, message: ChatMessage) -> None:
    result = decode_if_json(message.text)
    call.error = reported_error(message.model_extra or {}, result)
    call.result = None if call.error else result


def _only_takes_leave(text: str) -> bool:
    """Any word that might ask for something makes it a request."""
    words = set(re.findall(r"\w+", text.lower()))
    is_farewell = "?" not in text and words <= _PLEASANTRIES and not words.isdisjoint(_THANKS_OR_GOODBYE)
    return is_farewell or bool(_SIMULATOR_STOPS.search(text))


def without_farewell(messages: Sequence[ChatMessage]) -> Sequence[ChatMessage]:
    """A user's parting words begin no turn. A request that got no reply does, and so fails."""
    spoken = [message.role for message in messages[:-1]]
    has_ended = {"user", "assistant"} <= set(spoken) and spoken[-1] != "user" and messages[-1].role == "user"
    return messages[:-1] if has_ended and _only_takes_leave(messages[-1].text) else messages


def turns_from_messages(messages: Sequence[ChatMessage]) -> list[Turn]:
    turns: list[Turn] = []
    # Ids are reused in real recordings, so a result answers the oldest open call with its id.
    unanswered: list[tuple[str | None, ToolCall]] = []
    for message in messages:
        if message.role == "user":
            turns.append(Turn(input=message.text))
            unanswered.clear()
        elif message.role == "assistant":
            blocks = message.content if isinstance(message.content, list) else []
            if any(
                isinstance(block, dict) and (block.get("type") == "tool_use" or "toolUse" in block) for block in blocks
            ):
                raise ValueError("a tool call is inside `content`. Record it under `tool_calls`, as OpenAI does")
            calls = message.tool_calls or ([_Call(function=message.function_call)] if message.function_call else [])
            if not turns and not calls:
                continue  # A greeting before the user has spoken.
            turns = turns or [Turn(input="")]
            turn = turns[-1]
            turn.output = "\n".join(filter(None, [turn.output, message.text]))
            if calls and turn.output:
                turn.asides.append(turn.output)
                turn.output = ""
            for call in calls:
                turn.tool_calls.append(_to_call(call.function))
                unanswered.append((call.id, turn.tool_calls[-1]))
        elif message.role in ("tool", "function"):
            open_calls = [n for n, (call_id, _) in enumerate(unanswered) if message.tool_call_id in (None, call_id)]
            if not open_calls:
                raise ValueError(f"the tool result {message.tool_call_id!r} answers no call")
            _answer(unanswered.pop(open_calls[0])[1], message)
    return turns


def _first_state(trial: _RecordedTrial, turns: list[Turn], bases: Bases) -> FirstState | None:
    """Also gives each turn its changes. With only a before and an after, they all go to the last turn."""
    if trial.state is None:
        return None
    states = trial.state if isinstance(trial.state, list) else [trial.state.before, trial.state.after]
    if len(states) == len(turns) + 2 and without_farewell(trial.messages) is not trial.messages:
        states = [*states[:-2], states[-1]]
    if isinstance(trial.state, list) and len(states) != len(turns) + 1:
        raise ValueError(f"give the state before the first turn and after each, which is {len(turns) + 1} states")
    for turn, (before, after) in zip(turns[1 - len(states) :], pairwise(states), strict=True):
        turn.changes = list(differences(before, after))
    return FirstState.of(*bases.describe(states[0]))


def read_recorded_trials(path: Path) -> Iterator[tuple[str, Transcript]]:
    bases = Bases()
    for place, entry in read_json_lines(path):
        trial = validate(_RecordedTrial, entry, place)
        try:
            turns = turns_from_messages(without_farewell(trial.messages))
        except ValueError as error:
            raise InputError(f"{place}: messages: {error}.") from None
        if not turns:
            raise InputError(f"{place}: messages: there is no user message.")
        try:
            first_state = _first_state(trial, turns, bases)
        except ValueError as error:
            raise InputError(f"{place}: state: {error}.") from None
        system = [message.text for message in trial.messages if message.role in ("system", "developer")]
        yield (
            place,
            Transcript(
                case_id=trial.case_id,
                trial=trial.trial,
                turns=turns,
                first_state=first_state,
                instructions="\n".join(system),
                tools=trial.tools or [],
                checks={str(layer): passed for layer, passed in trial.checks.items()},
            ),
        )
