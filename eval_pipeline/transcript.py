"""What an agent did: the one type for build-time trials, recorded runs and production traces."""

import json
from typing import Any

from pydantic import BaseModel

from eval_pipeline.digests import digest
from eval_pipeline.limits import nested_too_deeply
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.storage.store import Record

TrialKey = tuple[str, int]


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
        except (ValueError, RecursionError):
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


class Turn(BaseModel):
    input: str
    output: str = ""
    """The final reply."""
    asides: list[str] = []
    """What the agent said on the way, beside its tool calls."""
    tool_calls: list[ToolCall] = []
    calls_observed: bool = True
    """False where the agent's calls could not be seen, which is not the same as making none."""
    latency_s: float | None = None
    usage: Usage | None = None

    @property
    def said(self) -> str:
        return "\n".join([*self.asides, self.output])


class Transcript(Record):
    case_id: str
    trial: int = 0
    session_id: str = ""
    started_at: float | None = None
    turns: list[Turn] = []
    instructions: str = ""
    """A recording's system messages."""
    failure: str | None = None
    """The agent crashed or timed out."""
    error: str | None = None
    """Something other than the agent stopped the trial."""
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

    def up_to(self, turn: int | None) -> "Transcript":
        return self if turn is None else self.model_copy(update={"turns": self.turns[: self.within(turn)[0][0] + 1]})

    def content_digest(self) -> str:
        """Equal for transcripts that a judge could not tell apart."""
        return digest(self.case_id, [turn.model_dump(exclude={"latency_s", "usage"}) for turn in self.turns])
