"""The ways of reaching an agent."""

from collections.abc import Callable
from functools import partial

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.models.connections import Models
from eval_pipeline.storage.store import Store
from eval_pipeline.trials.adapters.base import Adapter
from eval_pipeline.trials.adapters.local import LocalAdapter
from eval_pipeline.trials.adapters.remote_world import RemoteInWorld
from eval_pipeline.trials.adapters.worker_link import WorkerLink
from eval_pipeline.trials.agent_files import AgentFiles


def _remote(config: AgentConfig) -> Adapter:
    if config.adapter == "http":
        from eval_pipeline.trials.adapters.http import HttpAdapter

        return HttpAdapter(config)
    from eval_pipeline.trials.adapters.agentcore import AgentCoreAdapter

    return AgentCoreAdapter(config)


def connect_agent(config: AgentConfig, project: Project, store: Store, models: Models) -> Adapter:
    def in_workers(saw_file: Callable[[str, bool], None]) -> Adapter:
        world_limit_s = project.config.environment_timeout_s if project.config.environment else None
        return LocalAdapter(config, partial(WorkerLink, config, project, models, saw_file), world_limit_s)

    if config.is_remote:
        remote = _remote(config)
        return RemoteInWorld(remote, in_workers(lambda path, written: None)) if project.config.environment else remote
    if config.model and config.model.api_key:
        # The worker fetches it for itself, but this process must know it too, to keep it out of what it writes.
        config.model.api_key.reveal(config.model.region)
    return in_workers(AgentFiles(config, project, store).recorder())
