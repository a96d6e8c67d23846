"""Every definition that a project's config calls for."""

import warnings

import dagster as dg

from eval_pipeline.config.project import Project, load_project
from eval_pipeline.defs.decisions import decision_jobs
from eval_pipeline.defs.evaluation import SHARD_IO
from eval_pipeline.defs.gate_jobs import gate_definitions
from eval_pipeline.defs.production import production_definitions
from eval_pipeline.defs.resources import WorkspaceResource, shard_io_manager
from eval_pipeline.defs.rollout import rollout_definitions
from eval_pipeline.defs.status import release_status, status_sensor
from eval_pipeline.defs.tables import TABLE_IO, TableIOManager

# Dagster raises this against itself, for any sensor that has jobs.
warnings.filterwarnings("ignore", "Parameter `owners` of initializer `SensorDefinition")


def build_definitions(project: Project) -> dg.Definitions:
    resources = {
        TABLE_IO: TableIOManager(config_path=str(project.path)),
        "eval_workspace": WorkspaceResource(config_path=str(project.path)),
        SHARD_IO: shard_io_manager(project),
    }
    return dg.Definitions.merge(
        gate_definitions(project),
        production_definitions(project),
        rollout_definitions(project),
        dg.Definitions([release_status], sensors=[status_sensor], jobs=decision_jobs(project), resources=resources),
    )


def job_named(config: str, name: str) -> dg.JobDefinition:
    """How a worker in another process finds the job."""
    return build_definitions(load_project(config)).resolve_job_def(name)
