"""What the runner needs of any agent."""

import threading
from abc import ABC, abstractmethod
from typing import Any

from pydantic import BaseModel

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.models import Price
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Briefing, ToolDefinition, Transcript, Turn
from eval_pipeline.world.changes import Change

# Few enough not to overload a laptop or a team's own endpoint.
_GENTLE_CONCURRENCY = 8
_HOSTED_CONCURRENCY = 96


class AgentProfile(BaseModel):
    model: str | None = None
    price: Price | None = None
    hosted: bool = False
    on_provider: bool = False
    """The model is one that is paid for or served elsewhere, so its access is worth checking."""
    tools: list[dict[str, Any]] = []
    prompt_chars: int = 0
    reserves: int | None = None
    """The tokens of quota that each call takes, where the model has no `max_tokens` of its own."""

    @property
    def concurrency(self) -> int:
        return _HOSTED_CONCURRENCY if self.hosted else _GENTLE_CONCURRENCY


class Suspects:
    """The trials that were at work when their process ended, where nothing says which of them ended it."""

    def __init__(self, count: int) -> None:
        self._all_tried = threading.Barrier(count)
        self._culprit_found = False

    def cleared(self, ended_it_again: bool) -> bool:
        """Report how one went when run alone, and wait for the rest. True if any has turned out to be the culprit."""
        self._culprit_found |= ended_it_again
        self._all_tried.wait()
        return self._culprit_found


class ProcessLostError(InfrastructureError):
    """The agent's process ended under a trial that is not known to be the cause."""

    def __init__(self, message: str, suspects: Suspects | None = None) -> None:
        super().__init__(message)
        self.suspects = suspects


class Conversation(ABC):
    ended_its_process = False

    def set_up(self, transcript: Transcript) -> None:  # noqa: B027
        """Enter the environment, if there is one, and note the first state."""

    def read_changes(self) -> list[Change] | None:
        """Since the state was last read. None if there is no state."""
        return None

    def tear_down(self) -> None:  # noqa: B027
        """Called last, however the trial went."""

    @abstractmethod
    def respond(self, turn: Turn, history: list[Turn]) -> None:
        """Fill in the turn as it goes, so that a crash or timeout keeps the calls already made."""

    def finish(self, turns: list[Turn]) -> None:  # noqa: B027
        """Called once after the last turn, off the agent's clock."""

    def release(self) -> None:  # noqa: B027
        """Called once its transcript is stored. A process that has ended is not replaced until then."""


class Adapter(ABC):
    def __init__(self, config: AgentConfig) -> None:
        self.config = config
        self.briefing = Briefing(config.instructions or "", tuple(ToolDefinition(name=name) for name in config.tools))
        """What the config says that the agent has."""

    @abstractmethod
    def open(self, case: Case, session_id: str, alone: bool = False) -> Conversation:
        """A conversation that shares nothing with any other. With `alone`, not even its process."""

    def profile(self, context: dict[str, Any]) -> AgentProfile:
        return AgentProfile(tools=[{"name": name} for name in self.config.tools])

    def stubbable_tools(self, context: dict[str, Any]) -> set[str]:
        return set()

    def check_access(self, context: dict[str, Any]) -> None:  # noqa: B027
        """One cheap call to the agent's model, where the profile says that it is on a provider."""

    def close(self) -> None:  # noqa: B027
        """End whatever it has started."""
