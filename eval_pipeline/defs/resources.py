"""The project, as the assets of one run see it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg

from eval_pipeline.config.project import Project, load_project
from eval_pipeline.errors import InputError
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.storage.backends import FolderBackend, S3Backend
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.user_code import user_imports_undone

CANDIDATES = dg.DynamicPartitionsDefinition(name="eval_candidates")
INCIDENTS = dg.DynamicPartitionsDefinition(name="eval_incidents")
Context = dg.AssetExecutionContext | dg.OpExecutionContext


def blocking_check(name: str, asset: str) -> dg.AssetCheckSpec:
    """Partitioned, or all candidates would share one status. Dagster warns that this is a preview."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec")
        return dg.AssetCheckSpec(name, asset=asset, blocking=True, partitions_def=CANDIDATES)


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


class RunPlan(Record):
    """Which evaluation a Dagster run is working on."""

    evaluation: str
    early_stop: bool = False
    finishes_a_regrade: bool = False


class RunWorkspace(Workspace):
    @cached_property
    def _evaluations(self) -> dict[str, Evaluation]:
        return {}

    def begin(self, context: Context, evaluation: Evaluation, early_stop: bool) -> None:
        self._evaluations[context.run.run_id] = evaluation
        finishes = evaluation.runs_agent and evaluation.plan.regraded_from is not None
        plan = RunPlan(evaluation=evaluation.name, early_stop=early_stop, finishes_a_regrade=finishes)
        self.store.create(f"runs/{context.run.run_id}.json", plan)

    def run_plan(self, context: Context) -> RunPlan:
        """This run's own, or where the plan was not selected, the candidate's latest."""
        for run_id in filter(None, [context.run.run_id, context.run.parent_run_id, context.run.root_run_id]):
            if plan := self.store.find(f"runs/{run_id}.json", RunPlan):
                return plan
        if latest := next(evaluations(self.store, context.partition_key), None):
            return RunPlan(evaluation=latest.name)
        raise InputError(f"{context.partition_key} has no evaluation yet. Materialize evaluation_plan first.")

    def evaluation(self, context: Context) -> Evaluation:
        run_id = context.run.run_id
        if run_id not in self._evaluations:
            plan = self.run_plan(context)
            self._evaluations[run_id] = Evaluation.open(self.store, plan.evaluation, run_id)
            self._evaluations[run_id].runs_agent |= plan.finishes_a_regrade
        return self._evaluations[run_id]


def open_workspace(config: str | Path | None) -> RunWorkspace:
    project = load_project(config)
    return RunWorkspace(project, open_store(project))


class ProjectResource(dg.ConfigurableResource[RunWorkspace]):
    """Holds only a path, so that no setting or secret is copied into Dagster's run config."""

    config_path: str

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[RunWorkspace]:
        workspace = open_workspace(self.config_path)
        try:
            with user_imports_undone():
                yield workspace
        finally:
            workspace.participants.dismiss_agents()


Evals = dg.ResourceParam[RunWorkspace]
