"""The stages after the gate, and the sensor that moves them along."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import dagster as dg

from eval_pipeline.config.project import Project
from eval_pipeline.defs.gate_jobs import local_job
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import CANDIDATES, Evals, blocking_check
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


def _stage_asset(previous: Stage, stage: Stage) -> dg.AssetsDefinition:
    @dg.asset(
        name=stage,
        description=_DESCRIPTIONS[stage],
        group_name="rollout",
        partitions_def=CANDIDATES,
        deps=[previous],
        output_required=False,
        check_specs=[blocking_check("passed", stage)],
    )
    def run_stage(context: dg.AssetExecutionContext, evals: Evals) -> Iterator[Any]:
        progress = advance(evals, context.partition_key, stage)
        tell(context, f"{stage} {progress.status}: {progress.detail}.")
        if progress.status == "passed":
            yield dg.MaterializeResult(metadata=progress.facts)
        yield dg.AssetCheckResult(
            passed=progress.status == "passed",
            # Waiting is no fault, so the run ends well and the sensor looks again later.
            severity=dg.AssetCheckSeverity.WARN if progress.status == "waiting" else dg.AssetCheckSeverity.ERROR,
            metadata={"status": progress.status, "detail": progress.detail, **progress.facts},
        )

    return run_stage


def rollout_definitions(project: Project) -> dg.Definitions:
    """The stages show even with no `rollout` config, and refuse to run."""
    assets = {stage: _stage_asset(previous, stage) for previous, stage in pairwise(STAGES)}
    jobs = [local_job(job_for(stage), [asset], _DESCRIPTIONS[stage]) for stage, asset in assets.items()]

    @dg.sensor(jobs=jobs, minimum_interval_seconds=300)
    def rollout_sensor(context: dg.SensorEvaluationContext, evals: Evals) -> dg.RunRequest | dg.SkipReason:
        """Runs the present stage once more, so that no run is held open while a stage waits."""
        rollout = Ledger(evals.store).history().active
        if rollout is None or rollout.stage is None or rollout.paused_by or awaits_approval(evals, rollout):
            return dg.SkipReason("No stage is ready to run.")
        if context.instance.get_runs_count(dg.RunsFilter(job_name=job_for(rollout.stage), statuses=_UNFINISHED)):
            return dg.SkipReason(f"{rollout.stage} is already running.")
        return dg.RunRequest(job_name=job_for(rollout.stage), partition_key=rollout.candidate)

    sensors = [rollout_sensor] if project.config.rollout else []
    return dg.Definitions(assets=list(assets.values()), jobs=jobs, sensors=sensors)
