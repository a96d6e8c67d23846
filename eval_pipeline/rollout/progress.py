"""What a stage is given, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, Literal

from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.evaluation.plan import Plan
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.rollout.ledger import Entry, Rollout


@dataclass(frozen=True)
class Progress:
    status: Literal["passed", "waiting", "failed"]
    detail: str
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Attempt:
    workspace: Workspace
    rollout: Rollout
    plan: Plan
    began: Entry

    def candidate_at(self, *choices: AgentConfig | None) -> AgentConfig:
        """The first that is configured, or else the gate's agent, once it is shown to be the evaluated version."""
        project = self.workspace.project
        agent = next(filter(None, choices), project.agent(self.plan.variant))
        identity = self.workspace.participants.identify(agent)
        same_version = agent.adapter == "http" and identity.version and identity.version == self.plan.agent_version
        if identity.digest != self.plan.digests.agent and not same_version:
            raise ReleaseRefusedError(
                f"{agent.target} is not serving the version that {self.plan.candidate} evaluated."
            )
        return agent
