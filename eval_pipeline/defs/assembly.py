"""Every definition that a project's config calls for."""

import dagster as dg

from eval_pipeline.config.project import Project, load_project
from eval_pipeline.defs.evaluation import SHARD_IO
from eval_pipeline.defs.gate_jobs import gate_definitions
from eval_pipeline.defs.production import production_definitions
from eval_pipeline.defs.resources import ProjectResource, shard_io_manager
from eval_pipeline.defs.rollout import rollout_definitions


def build_definitions(project: Project) -> dg.Definitions:
    resources = {"evals": ProjectResource(config_path=str(project.path)), SHARD_IO: shard_io_manager(project)}
    return dg.Definitions.merge(
        gate_definitions(project),
        production_definitions(project),
        rollout_definitions(project),
        dg.Definitions(resources=resources),
    )


def job_named(config: str, name: str) -> dg.JobDefinition:
    """How a worker in another process finds the job."""
    return build_definitions(load_project(config)).resolve_job_def(name)
