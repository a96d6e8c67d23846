"""The project and its store, as Dagster's runs get them."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import dagster as dg

from eval_pipeline.common.user_code import user_imports_undone
from eval_pipeline.config.project import Project, load_project
from eval_pipeline.defs.heartbeats import beating
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.storage.backends import FolderBackend, S3Backend
from eval_pipeline.storage.store import Store

CANDIDATES = dg.DynamicPartitionsDefinition(name="eval_candidates")
INCIDENTS = dg.DynamicPartitionsDefinition(name="eval_incidents")
Context = dg.AssetExecutionContext | dg.OpExecutionContext
WorkspaceParam = dg.ResourceParam[Workspace]


def _s3() -> Any:
    from dagster_aws.s3 import S3Resource

    return S3Resource(max_attempts=10)


def open_store(project: Project) -> Store:
    location = project.store_location
    if location.startswith("s3://"):
        return Store(S3Backend(_s3().get_client(), location))
    return Store(FolderBackend(Path(location)))


def shard_io_manager(project: Project) -> Any:
    """Passes shard numbers between steps. Evidence never goes through it."""
    if not project.store_location.startswith("s3://"):
        return dg.FilesystemIOManager()
    from dagster_aws.s3 import S3PickleIOManager

    bucket, _, prefix = project.store_location.removeprefix("s3://").partition("/")
    return S3PickleIOManager(s3_resource=_s3(), s3_bucket=bucket, s3_prefix=f"{prefix}/dagster".lstrip("/"))


def open_workspace(config: str | Path | None) -> Workspace:
    project = load_project(config)
    return Workspace(project, open_store(project))


class WorkspaceResource(dg.ConfigurableResource[Workspace]):
    """Holds only a path, so that no setting or secret is copied into Dagster's run config."""

    config_path: str

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Workspace]:
        workspace = open_workspace(self.config_path)
        run = context.run if workspace.config.execution.executor == "celery" else None
        try:
            with user_imports_undone(), beating(workspace.store, run.run_id) if run else nullcontext():
                yield workspace
        finally:
            workspace.participants.dismiss_agents()
