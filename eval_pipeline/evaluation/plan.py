"""What is frozen before the first trial runs."""

from typing import Any

from pydantic import BaseModel

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.layers import Rules
from eval_pipeline.gate.scorecard import Scorecard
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
    exclude_tags: list[str] = []
    failed: bool = False
    """Only the cases that failed when they were last run."""
    trials: int | None = None
    baseline: str | None = None
    """A file that `--json` wrote, in place of the config's."""
    no_baseline: bool = False
    transcripts: str | None = None
    """A file of recorded trials, graded in place of running the agent."""
    regrade: str | None = None
    """A stored evaluation whose transcripts are graded again."""
    rejudge: bool = False
    """Reuse no earlier judgment."""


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
    suite_cases: int | None = None
    own_trials: bool = False
    """The number of trials was asked for, and is not the config's."""
    of_failures: bool = False
    needs_a_run: list[str] = []
    """Cases for which the regraded evaluation has no trials, or only trials of other inputs."""
    rejudge: bool = False


class ComparedWith(Record):
    """Copies, so that the verdict can be decided again when the file has changed."""

    baseline: Scorecard | None = None
    release: Scorecard | None = None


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
    by_rate_alone: list[str] = []


def default_label(agent: AgentConfig, variant: str | None) -> str:
    return f"{agent.name}-{variant}" if variant else agent.name
