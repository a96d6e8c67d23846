"""What an agent did: the one type for build-time trials, recorded runs and production traces."""

import json
import re
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, Field, InstanceOf

from eval_pipeline.common.digests import digest
from eval_pipeline.common.limits import nested_too_deeply
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.storage.store import Record
from eval_pipeline.world.changes import Base, Change, applied

TrialKey = tuple[str, int]
NEW_IN_TURN = "\n\n[New in turn {}]\n"
"""Heads the lines of an agent's instructions that earlier turns did not have."""
_NEW_IN_TURN = re.compile(r"\n\n\[New in turn (\d{1,6})\]\n")
# Most trials have the same long prompt.
_digest_of_text = lru_cache(64)(digest)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def decode_if_json(value: Any) -> Any:
    """Tools often return JSON as text, and graders need its structure."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            decoded = json.loads(value, parse_constant=str)
            as_json(decoded).encode()
        except ValueError, RecursionError:
            return value
        return value if nested_too_deeply(decoded) else decoded
    return value


def result_of_blocks(blocks: list[Any]) -> Any:
    """A tool's result from Converse content blocks."""
    values = [block["json"] if "json" in block else decode_if_json(block.get("text", block)) for block in blocks]
    return values[0] if len(values) == 1 else values


class ToolCall(BaseModel):
    name: str
    args: dict[str, Any] = {}
    result: Any = None
    error: str | None = None
    error_from_result: bool = False
    """Nothing flagged the call, but its result reads as a failure under the config's conventions."""
    agent: str | None = None
    """Which agent made it, where the adapter can tell."""
    nested: bool = False
    """Made by an agent that a tool ran, or a hand-over within a swarm. Such a call is never an extra one."""
    listed_as: str | None = None
    """The name that its MCP server gives the tool, if the agent knows it by another."""

    def __str__(self) -> str:
        return f"{self.name}({as_json(self.args)})"


class ToolDefinition(BaseModel, frozen=True):
    """A tool as the agent's model was told of it. Do not change its parameters: trials share it."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {}
    """A JSON Schema."""

    @cached_property
    def digest(self) -> str:
        return digest(self.name, self.description, self.parameters)

    def __deepcopy__(self, memo: Any = None) -> Self:
        return self


class Briefing(NamedTuple):
    """What one agent was given for one turn."""

    instructions: str = ""
    tools: tuple[ToolDefinition, ...] = ()


class BriefingDigests(BaseModel):
    instructions: str | None = None
    tools: str | None = None


class Turn(BaseModel):
    input: str
    output: str = ""
    """The final reply."""
    asides: list[str] = []
    """What the agent said on the way, beside its tool calls."""
    question: str | None = None
    """A reply before the final one, which the case's `if_asked` answered."""
    answer: str | None = None
    calls_before_answer: int = 0
    tool_calls: list[ToolCall] = []
    changes: list[Change] | None = None
    """What the turn changed in the trial's world. None where the state was not read."""
    calls_observed: bool = True
    """False where the agent's calls could not be seen, which is not the same as making none."""
    latency_s: float | None = None
    usage: Usage | None = None
    briefings: tuple[Briefing, ...] = Field((), exclude=True, repr=False)
    """As an adapter reports them. Read the transcript's `instructions` and `tools`, which gather them."""

    @property
    def replies(self) -> list[str]:
        return [self.output] if self.question is None else [self.question, self.output]

    @property
    def said(self) -> str:
        return "\n".join([*self.asides, *self.replies])

    def continued_by(self, rest: Turn) -> Turn:
        """One turn made of a question and what followed its answer. Its latency is the longer of the two waits."""
        usages = [each for each in (self.usage, rest.usage) if each]
        return rest.model_copy(
            update={
                "input": self.input,
                "question": self.output,
                "answer": rest.input,
                "asides": [*self.asides, *rest.asides],
                "briefings": (*self.briefings, *rest.briefings),
                "calls_before_answer": len(self.tool_calls),
                "tool_calls": [*self.tool_calls, *rest.tool_calls],
                "calls_observed": self.calls_observed and rest.calls_observed,
                "changes": None if self.changes is None or rest.changes is None else [*self.changes, *rest.changes],
                "latency_s": max(self.latency_s or 0, rest.latency_s or 0),
                "usage": total_usage(usages) if usages else None,
            }
        )


class FirstState(BaseModel):
    """The world before the first turn, as differences from a whole state that is stored once."""

    base: str
    differences: list[Change] = []
    loaded: InstanceOf[Base] | None = Field(None, exclude=True, repr=False)

    @classmethod
    def of(cls, base: Base, differences: list[Change]) -> FirstState:
        return cls(base=base.digest, differences=differences, loaded=base)


class Transcript(Record):
    case_id: str
    trial: int = 0
    session_id: str = ""
    started_at: float | None = None
    turns: list[Turn] = []
    first_state: FirstState | None = None
    context: dict[str, Any] = {}
    """What the environment added to the case's context."""
    instructions: str = ""
    """The agent's system prompt. Empty if it had none, or it is not known."""
    tools: list[ToolDefinition] = []
    stored_briefing: BriefingDigests | None = None
    """Where the store keeps those two, once for all the trials that share them."""
    failure: str | None = None
    """The agent crashed or timed out."""
    error: str | None = None
    """Something other than the agent stopped the trial."""
    error_after_last_turn: bool = False
    """Every turn ended before that error, so a failure in any of them is real."""
    suspected: bool = False
    """It may be the trial that took its process down, so `--resume` must not run it again."""
    scrubbed: bool = False
    """A secret was hidden when it was stored, and could not be put back."""
    checks: dict[str, bool] = {}
    simulator_usage: Usage | None = None

    @property
    def key(self) -> TrialKey:
        return self.case_id, self.trial

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.tool_calls]

    @property
    def output(self) -> str:
        return self.turns[-1].output if self.turns else ""

    @property
    def usage(self) -> Usage:
        return total_usage(turn.usage or Usage() for turn in self.turns)

    def within(self, turn: int | None) -> list[tuple[int, Turn]]:
        """The numbered turns that a scope sees."""
        if turn is None:
            return list(enumerate(self.turns))
        if turn >= len(self.turns):
            raise LookupError(f"the case expects something of turn {turn + 1}, which the transcript lacks")
        return [(turn, self.turns[turn])]

    def _state_at(self, turns: int) -> Any:
        first = self.first_state
        if first is None or first.loaded is None or (turns and self.turns[turns - 1].changes is None):
            raise LookupError(
                f"the state {f'after turn {turns}' if first and turns else 'of this trial'} was not recorded"
            )
        return applied(
            first.loaded.value, [*first.differences, *(c for each in self.turns[:turns] for c in each.changes or [])]
        )

    def state_before(self, turn: int | None = None) -> Any:
        """Of the turn with this index, or of the whole conversation. Do not change it: trials share its parts."""
        return self._state_at(turn or 0)

    def state_after(self, turn: int | None = None) -> Any:
        return self._state_at(self.within(turn)[-1][0] + 1)

    def up_to(self, turn: int | None) -> Transcript:
        return self if turn is None else self.model_copy(update={"turns": self.turns[: self.within(turn)[0][0] + 1]})

    def instructions_by(self, turn: int) -> str:
        """What the agent had been told when the turn with this index began."""
        later = (found.start() for found in _NEW_IN_TURN.finditer(self.instructions) if int(found[1]) > turn + 1)
        return self.instructions[: next(later, None)]

    def briefing_digests(self) -> BriefingDigests:
        """The same whether or not the instructions and tools have been loaded from the store."""
        return self.stored_briefing or BriefingDigests(
            instructions=_digest_of_text(self.instructions) if self.instructions else None,
            tools=_digest_of_text(*(tool.digest for tool in self.tools)) if self.tools else None,
        )

    def content_digest(self) -> str:
        """Equal for transcripts that a judge could tell apart only by what the environment put in their context."""
        # Without defaults, so that a field added later does not part people's labels from their transcripts.
        turns = [turn.model_dump(exclude={"latency_s", "usage"}, exclude_defaults=True) for turn in self.turns]
        return digest(self.case_id, turns, self.briefing_digests())
