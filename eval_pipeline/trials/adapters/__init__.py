"""The ways of reaching an agent."""

from pathlib import Path

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.providers import Models
from eval_pipeline.trials.adapters.base import Adapter
from eval_pipeline.trials.adapters.python import PythonAdapter
from eval_pipeline.trials.adapters.strands import StrandsAdapter


def connect_agent(config: AgentConfig, folder: Path, models: Models) -> Adapter:
    if config.adapter == "http":
        from eval_pipeline.trials.adapters.http import HttpAdapter

        return HttpAdapter(config)
    if config.adapter == "agentcore":
        from eval_pipeline.trials.adapters.agentcore import AgentCoreAdapter

        return AgentCoreAdapter(config)
    if config.adapter == "strands":
        return StrandsAdapter(config, folder, models)
    return PythonAdapter(config, folder)
