"""The ways of reaching an agent."""

from functools import partial

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.project import Project
from eval_pipeline.models.providers import Models
from eval_pipeline.storage.store import Store
from eval_pipeline.trials.adapters.base import Adapter
from eval_pipeline.trials.adapters.local import LocalAdapter
from eval_pipeline.trials.adapters.worker_link import WorkerLink
from eval_pipeline.trials.agent_files import AgentFiles


def connect_agent(config: AgentConfig, project: Project, store: Store, models: Models) -> Adapter:
    if config.adapter == "http":
        from eval_pipeline.trials.adapters.http import HttpAdapter

        return HttpAdapter(config)
    if config.adapter == "agentcore":
        from eval_pipeline.trials.adapters.agentcore import AgentCoreAdapter

        return AgentCoreAdapter(config)
    if config.model and config.model.api_key:
        # The worker fetches it for itself, but this process must know it too, to keep it out of what it writes.
        config.model.api_key.reveal(config.model.region)
    saw_file = AgentFiles(config, project, store).recorder()
    return LocalAdapter(config, partial(WorkerLink, config, project.folder, models, saw_file))
