"""Runs the project's jobs for the CLI and the Python API, and turns their failures back into plain errors."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import dagster as dg
from dagster._core.remote_origin import RegisteredCodeLocationOrigin, RemoteJobOrigin, RemoteRepositoryOrigin

from eval_pipeline.common import errors
from eval_pipeline.defs.assembly import build_definitions
from eval_pipeline.defs.instance import open_instance
from eval_pipeline.defs.resources import CANDIDATES
from eval_pipeline.defs.rollout import job_for
from eval_pipeline.defs.run_plans import RunPlan, register_candidate
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.storage import keys

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


_ORIGIN = RemoteRepositoryOrigin(RegisteredCodeLocationOrigin("eval_pipeline.definitions"), "__repository__")


@contextmanager
def _as_if_from_the_ui(instance: Any, job: str) -> Iterator[None]:
    """The UI can re-execute only a run that names its code location, and no public way of running a job takes one."""
    instance.create_run_for_job = partial(instance.create_run_for_job, remote_job_origin=RemoteJobOrigin(_ORIGIN, job))
    try:
        yield
    finally:
        del instance.create_run_for_job


def _explain(event: dg.DagsterEvent) -> BaseException:
    """Only an error's class name and text survive the trip from a worker."""
    error = last = getattr(event.event_specific_data, "error", None)
    while error:
        if error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt"):
            return KeyboardInterrupt()
        kind = getattr(errors, error.cls_name or "", None)
        if isinstance(kind, type) and issubclass(kind, errors.PipelineError):
            return kind(error.message.partition(": ")[2].strip())
        last, error = error, error.cause
    cause = last.message.strip() if last else event.message
    return errors.PipelineError(f"{event.step_key or 'The run'} failed: {cause}")


def _failed_a_check(event: dg.DagsterEvent) -> bool:
    error = getattr(event.event_specific_data, "error", None)
    return event.is_step_failure and error is not None and error.cls_name == "DagsterAssetCheckFailedError"


class Launcher:
    def __init__(self, workspace: Workspace, instance: dg.DagsterInstance | None = None) -> None:
        self.workspace = workspace
        self.instance = instance or open_instance(workspace.project.folder)

    @cached_property
    def definitions(self) -> dg.Definitions:
        return build_definitions(self.workspace.project)

    def _execute(self, job: str, partition: str | None, run_config: dict[str, Any]) -> Any:
        if job != "release_gate" or self.workspace.config.execution.executor == "in_process":
            return self.definitions.resolve_job_def(job).execute_in_process(
                run_config, self.instance, partition, raise_on_error=False
            )
        arguments: Any = (str(self.workspace.project.path), job)
        remote = dg.build_reconstructable_job("eval_pipeline.defs.assembly", "job_named", arguments)
        return dg.execute_job(remote, self.instance, run_config, {"dagster/partition": partition})

    def run(
        self,
        job: str,
        partition: str | None = None,
        config: dict[str, dict[str, Any]] | None = None,
        may_block: Collection[str] = (),
    ) -> Any:
        """`may_block` names the steps whose failed checks are an answer, not a fault."""
        ops = {name: {"config": values} for name, values in (config or {}).items()}
        with _as_if_from_the_ui(self.instance, job):
            result = self._execute(job, partition, {"ops": ops, **_QUIET})
        events = result.all_events
        for event in events:
            if _failed_a_check(event) and event.step_key not in may_block:
                checks = [
                    each.event_specific_data for each in events if each.event_type_value == "ASSET_CHECK_EVALUATION"
                ]
                raise errors.PipelineError(
                    next(f"{each.check_name}: {each.description}" for each in checks if not each.passed)
                )
            if (event.is_step_failure or event.is_resource_init_failure) and not _failed_a_check(event):
                raise _explain(event)
        if not result.success and not any(map(_failed_a_check, events)):
            raise _explain(events[-1])
        return result

    def run_stages(self) -> bool:
        """Runs each stage in turn until one waits or fails. False if the rollout is then paused."""
        ledger, ran = Ledger(self.workspace.store), None
        while (rollout := ledger.history().active) and (stage := rollout.stage) and stage != ran:
            self.instance.add_dynamic_partitions(str(CANDIDATES.name), [rollout.candidate])
            self.run(job_for(stage), rollout.candidate, may_block=[stage])
            ran = stage
        return not (rollout and rollout.paused_by)

    def evaluate(self, request: Request) -> Evaluation:
        workspace = self.workspace
        candidate = register_candidate(self.instance, workspace, request)
        config = {"evaluation_plan": request.model_dump(exclude_defaults=True)}
        result = self.run("release_gate", candidate, config, may_block=["pass_k_gate"])
        plan = workspace.store.get(keys.run_plan(result.run_id), RunPlan)
        if plan.stands:
            raise errors.InputError("The agent changed as the run began. Run the gate again.")
        return Evaluation.open(workspace.store, plan.evaluation, result.run_id)
