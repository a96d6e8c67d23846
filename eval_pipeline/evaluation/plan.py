"""What is frozen before the first trial runs."""

from typing import Any

from pydantic import BaseModel

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.layers import Rules
from eval_pipeline.gate.verdict import CalibrationStatus, Digests
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline.storage.store import Record


class Request(BaseModel):
    """What the user asked of this run."""

    label: str | None = None
    variant: str | None = None
    resume: bool = False
    early_stop: bool = False
    ids: list[str] = []
    categories: list[str] = []
    tags: list[str] = []
    transcripts: str | None = None
    """A file of recorded trials, graded in place of running the agent."""
    regrade: str | None = None
    """A stored evaluation whose transcripts are graded again."""


class DataSnapshot(Record):
    """The pinned data that the agent reads."""

    digest: str
    as_of: float
    context: dict[str, Any]
    """Added to every case's context, to tell the agent and the graders where that data is."""


class Plan(Record):
    candidate: str
    id: str
    label: str
    created_at: float
    digests: Digests
    rules: Rules
    variant: str | None = None
    agent_version: str | None = None
    agent_model: str | None = None
    tools: list[str] = []
    judge: str | None = None
    rubrics: dict[str, str] = {}
    """The user's own."""
    calibration: CalibrationStatus | None = None
    data: DataSnapshot | None = None
    extra_trials: dict[str, int] = {}
    partial: bool = False
    recorded: bool = False
    regraded_from: str | None = None

    @property
    def runs_agent(self) -> bool:
        return not self.recorded and self.regraded_from is None


class FrozenSuite(Record):
    cases: list[dict[str, Any]]
    checklists: list[Checklist]
    checklist_of_case: list[int]
    """Most cases share a checklist, so each distinct one is stored once."""


class Note(Record):
    """Something about one run that the verdict must say."""

    text: str
    halted: bool = False
    """The run stopped on purpose, so no later step may go on spending."""
    unsampled: dict[str, list[str]] = {}


def default_label(agent: AgentConfig, variant: str | None) -> str:
    return f"{agent.name}-{variant}" if variant else agent.name
