"""The stages after the gate, and the sensor that moves them along."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import dagster as dg

from eval_pipeline.config.project import Project
from eval_pipeline.defs.executors import local_job
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import CANDIDATES, WorkspaceParam
from eval_pipeline.defs.steps import candidate_check
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.rollout.ledger import STAGES, Ledger, Stage
from eval_pipeline.rollout.stages import advance, awaits_approval

_DESCRIPTIONS = {
    "staging_validation": "Stage 2: the suite as synthetic traffic against staging.",
    "shadow_comparison": "Stage 3: copies of real sessions, compared in pairs with the live version.",
    "ab_test": "Stage 4: a small share of real users.",
    "production_release": "Stage 5: the candidate goes live.",
}
_UNFINISHED = [getattr(dg.DagsterRunStatus, name) for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


def job_for(stage: Stage) -> str:
    return f"run_{stage}"


def _nothing_to_do(context: dg.AssetExecutionContext, workspace: Workspace, stage: Stage) -> str | None:
    """Asking for a stage out of turn is refused. One that merely came along with other assets is passed over."""
    if workspace.config.rollout is None:
        return "the config has no `rollout`"
    history, candidate = Ledger(workspace.store).history(), context.partition_key
    if history.active and (history.active.candidate, history.active.stage) == (candidate, stage):
        return None
    own = [each for each in history.rollouts.values() if each.candidate == candidate]
    if own and own[-1].find("passed", stage):
        return f"{candidate} has been through it"
    return "no rollout has reached it" if len(context.run.asset_selection or ()) > 1 else None


def _stage_asset(previous: Stage, stage: Stage) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=stage,
        specs=[
            dg.AssetSpec(
                stage,
                description=_DESCRIPTIONS[stage],
                group_name="rollout",
                partitions_def=CANDIDATES,
                deps=[previous],
                skippable=True,
            )
        ],
        check_specs=[candidate_check("passed", stage, "Whether the candidate passed this stage.")],
        # Which lets the check go without a result while the stage waits.
        can_subset=True,
        pool="eval_rollout",
    )
    def run_stage(context: dg.AssetExecutionContext, eval_workspace: WorkspaceParam) -> Iterator[Any]:
        why = _nothing_to_do(context, eval_workspace, stage) if context.selected_asset_keys else "it was not selected"
        if why:
            tell(context, f"{stage} is left as it is: {why}.")
            return
        progress = advance(eval_workspace, context.partition_key, stage)
        tell(context, f"{stage} {progress.status}: {progress.detail}.")
        figures = {name: round(each, 4) if isinstance(each, float) else each for name, each in progress.facts.items()}
        metadata = {"status": f"{progress.status}: {progress.detail}", **figures}
        if progress.status == "passed":
            yield dg.MaterializeResult(asset_key=stage, metadata=metadata)
        else:
            yield dg.AssetObservation(stage, partition=context.partition_key, metadata=metadata)
        if progress.status != "waiting" and context.selected_asset_check_keys:
            yield dg.AssetCheckResult(passed=progress.status == "passed", description=progress.detail, metadata=figures)
        elif progress.status == "failed":
            raise dg.Failure(progress.detail)

    return run_stage


def rollout_definitions(project: Project) -> dg.Definitions:
    """The stages show even with no `rollout` config."""
    assets = {stage: _stage_asset(previous, stage) for previous, stage in pairwise(STAGES)}
    jobs = [local_job(job_for(stage), [asset], _DESCRIPTIONS[stage]) for stage, asset in assets.items()]

    @dg.sensor(jobs=jobs, minimum_interval_seconds=300)
    def rollout_sensor(
        context: dg.SensorEvaluationContext, eval_workspace: WorkspaceParam
    ) -> dg.RunRequest | dg.SkipReason:
        """Runs the present stage once more, so that no run is held open while a stage waits."""
        rollout = Ledger(eval_workspace.store).history().active
        if rollout is None or rollout.stage is None or rollout.paused_by or awaits_approval(eval_workspace, rollout):
            return dg.SkipReason("No stage is ready to run.")
        if context.instance.get_runs_count(dg.RunsFilter(job_name=job_for(rollout.stage), statuses=_UNFINISHED)):
            return dg.SkipReason(f"{rollout.stage} is already running.")
        return dg.RunRequest(job_name=job_for(rollout.stage), partition_key=rollout.candidate)

    sensors = [rollout_sensor] if project.config.rollout else []
    return dg.Definitions(assets=list(assets.values()), jobs=jobs, sensors=sensors)
