"""What the runner needs of any agent."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.transcript import Turn

# Few enough not to overload a laptop or a team's own endpoint.
GENTLE_CONCURRENCY = 8


@dataclass(frozen=True)
class AgentProfile:
    model: ManagedModel | None = None
    on_provider: bool = False
    """The model is one that is paid for or served elsewhere, so its access is worth checking."""
    tools: list[dict[str, Any]] = field(default_factory=list)
    concurrency: int = GENTLE_CONCURRENCY


class Conversation(ABC):
    @abstractmethod
    def respond(self, turn: Turn, history: list[Turn]) -> None:
        """Fill in the turn as it goes, so that a crash or timeout keeps the calls already made."""

    def finish(self, turns: list[Turn]) -> None:  # noqa: B027
        """Called once after the last turn, off the agent's clock."""


class Adapter(ABC):
    def __init__(self, config: AgentConfig) -> None:
        self.config = config

    @abstractmethod
    def open(self, context: dict[str, Any], session_id: str) -> Conversation:
        """A conversation that shares nothing with any other."""

    def profile(self, context: dict[str, Any]) -> AgentProfile:
        return AgentProfile(tools=[{"name": name} for name in self.config.tools])
