"""What makes an agent this version and no other."""

from dataclasses import dataclass

from eval_pipeline.common.digests import digest
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.storage.store import Store
from eval_pipeline.trials.agent_files import AgentFiles


@dataclass(frozen=True)
class AgentIdentity:
    digest: str
    version: str | None


def identify(agent: AgentConfig, project: Project, store: Store) -> AgentIdentity:
    if agent.adapter == "agentcore":
        from eval_pipeline.trials.adapters.agentcore_runtime import Runtime

        # The endpoint is left out: a version is the same agent on staging and in production.
        version = Runtime(agent.target).live_version(agent.endpoint)
        return AgentIdentity(digest(agent.target, version), version)
    if agent.adapter == "http":
        return AgentIdentity(digest(agent.identity()), agent.version)
    return AgentIdentity(digest(agent.identity(), AgentFiles(agent, project, store).contents()), agent.version)
