"""What a `python` agent gets if it declares a parameter `session`."""

from dataclasses import dataclass, field
from typing import Any


class Fields(dict[str, Any]):
    """Read as `turn["input"]` or as `turn.input`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


@dataclass
class Session:
    id: str
    memory: dict[Any, Any] = field(default_factory=dict)
    """The agent's own, for the length of the trial."""
    history: list[Fields] = field(default_factory=list)
    """The earlier turns: `input`, `output`, and `tool_calls` with `name`, `args`, `result` and `error`."""

    def note_turn(self, asked: str, output: str, calls: list[Any]) -> None:
        blank: dict[str, Any] = {"args": {}, "result": None, "error": None}
        made = [Fields(blank | call) for call in calls if isinstance(call, dict)]
        self.history.append(Fields(input=asked, output=output, tool_calls=made))
