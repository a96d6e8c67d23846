"""Where a job's steps run."""

from pkgutil import resolve_name
from typing import Any

import dagster as dg

from eval_pipeline.common.errors import InputError
from eval_pipeline.config.project import Project
from eval_pipeline.defs.heartbeats import WatchedExecutor
from eval_pipeline.defs.resources import open_store

_EXECUTORS = {
    "multiprocess": "dagster:multiprocess_executor",
    "celery": "dagster_celery:celery_executor",
    "ecs": "dagster_aws.ecs:ecs_executor",
    "k8s": "dagster_k8s:k8s_job_executor",
}


def _watched(executor: Any, project: Project) -> Any:
    @dg.executor(name=executor.name, config_schema=executor.config_schema)
    def watched(context: dg.InitExecutorContext) -> dg.Executor:
        return WatchedExecutor(executor.executor_creation_fn(context), open_store(project))

    return watched


def configured_executor(project: Project) -> Any:
    execution = project.config.execution
    if execution.executor == "in_process":
        return dg.in_process_executor
    try:
        executor = resolve_name(_EXECUTORS[execution.executor])
    except ImportError as error:
        raise InputError(f"execution.executor: {error}. Install that package.") from None
    return (_watched(executor, project) if execution.executor == "celery" else executor).configured(execution.config)


def local_job(name: str, selection: Any, description: str) -> Any:
    """In one process: a process per step would spend most of its time on imports."""
    return dg.define_asset_job(name, selection, description=description, executor_def=dg.in_process_executor)
