"""The monitoring assets, and the sensor that acts on what they find."""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.config.project import Project
from eval_pipeline.defs.decisions import job_of
from eval_pipeline.defs.executors import local_job
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import INCIDENTS, Context, WorkspaceParam
from eval_pipeline.defs.steps import Result, step
from eval_pipeline.defs.tables import recent_batches, table_options
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production import monitoring
from eval_pipeline.production.incidents import Incident, incidents_lacking, load_incident, mark_done, send_alert
from eval_pipeline.production.intake import take_in
from eval_pipeline.production.judging import score_new_batches
from eval_pipeline.production.mining import mine
from eval_pipeline.production.replay import replay_incident
from eval_pipeline.reporting import checks, frames, markdown, status
from eval_pipeline.reporting.production import metrics_grid
from eval_pipeline.reporting.text import Grid
from eval_pipeline.rollout import shadow
from eval_pipeline.rollout.releases import calls_for_rollback, roll_back_for

_LONGEST_RETRY_WAIT_S = 6 * 3600
_POOL = "eval_monitoring"


@dg.asset(group_name="production", kinds={"opentelemetry"}, output_required=False, pool=_POOL)
def production_traces(context: dg.AssetExecutionContext, eval_workspace: WorkspaceParam) -> Iterator[Any]:
    """New turns, graded by code on their true text. Only a few are kept, redacted."""
    if eval_workspace.config.production is None:
        tell(context, "There is nothing to monitor: the config has no `production`.")
        return
    batch = take_in(eval_workspace, shadow.is_under_way(eval_workspace.store))
    for problem in batch.problems:
        tell(context, f"Skipped {problem}")
    yield dg.MaterializeResult(metadata=batch.model_dump(include={"turns", "closed", "pending", "late_turns"}))


@step(group_name="production", deps=[production_traces], pool=_POOL, **table_options(frames.SessionRow))
def production_scores(context: Context, workspace: Workspace) -> Iterator[Result]:
    """What code found in every session, and judges in a sample."""
    store = workspace.store
    states = sum((Counter(each.states) for each in score_new_batches(workspace)), Counter())
    rows = sum(sum(each.states.values()) for each in frames.scored_batches(store, recent_batches(store)))
    counts = {state: states[state] for state in ("scored", "not_sampled", "errored")}
    yield dg.MaterializeResult(value=None, metadata={"dagster/row_count": rows, **counts})


@dg.multi_asset(
    outs={
        "production_metrics": dg.AssetOut(
            group_name="production",
            description="The newest batch's metrics. A check warns about this batch, and errs while it is in alarm.",
            kinds={"cloudwatch"},
            freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=25)),
            is_required=False,
            **table_options(frames.MetricRow),
        )
    },
    deps=[production_scores.asset],
    check_specs=[
        dg.AssetCheckSpec(name, asset="production_metrics", description=description)
        for name, description in checks.PRODUCTION_CHECKS.items()
    ],
    # Which lets a check go without a result.
    can_subset=True,
    pool=_POOL,
)
def production_metrics(context: dg.AssetExecutionContext, eval_workspace: WorkspaceParam) -> Iterator[Any]:
    config, store = eval_workspace.project.production(), eval_workspace.store
    if (measured := monitoring.measure_new_batches(config, store)) is None:
        raise dg.Failure("Nothing has been scored yet. Materialize production_scores first.")
    found = list(checks.production_checks(store, measured, config))
    if context.selected_asset_keys:
        table = dg.MetadataValue.md(markdown.table(metrics_grid(measured, config)))
        rows = len(list(frames.metric_rows(store, recent_batches(store))))
        figures = {name: value for each in found for name, value in each.figures.items()}
        yield dg.MaterializeResult(value=None, metadata={"metrics": table, "dagster/row_count": rows, **figures})
    selected = {key.name for key in context.selected_asset_check_keys}
    for each in (each for each in found if each.name in selected):
        yield dg.AssetCheckResult(
            asset_key="production_metrics",
            check_name=each.name,
            passed=each.passed,
            severity=dg.AssetCheckSeverity["ERROR" if measured.watch.is_alarmed(each.name) else "WARN"],
            description=each.description,
            metadata=each.figures,
        )


class OfIncident(dg.Config):
    incident: str


@dg.op
def restore_for_incident(context: dg.OpExecutionContext, config: OfIncident, eval_workspace: WorkspaceParam) -> None:
    """Rolls back the release that an incident is about, if `rollout.auto_rollback_hours` calls for that."""
    done = roll_back_for(eval_workspace, load_incident(eval_workspace.store, config.incident))
    tell(context, f"The release was {'' if done else 'not '}rolled back for {config.incident}.")


@dg.asset(group_name="production", deps=[production_scores.asset], partitions_def=INCIDENTS)
def regression_cases(context: dg.AssetExecutionContext, eval_workspace: WorkspaceParam) -> dg.MaterializeResult[Any]:
    """Cases made of an incident's failing sessions. Approve or reject them with the review_drafts job."""
    config, store = eval_workspace.project.production(), eval_workspace.store
    mined = mine(eval_workspace, incident := load_incident(store, context.partition_key))
    if incident.alarm:
        send_alert(config, store, incident.model_copy(update={"examples": mined.examples}))
    return dg.MaterializeResult(
        metadata={
            "signals": ", ".join(incident.signals),
            "failing sessions": mined.failing_sessions,
            "cases": dg.MetadataValue.md(status.drafts_markdown(store, mined.case_ids)),
        }
    )


@dg.asset(group_name="production", deps=[regression_cases], partitions_def=INCIDENTS)
def regression_replay(context: dg.AssetExecutionContext, eval_workspace: WorkspaceParam) -> dg.MaterializeResult[Any]:
    """Each mined case run k times on `production.replay_agent`. It makes no verdict."""
    incident = load_incident(eval_workspace.store, context.partition_key)
    replays = replay_incident(eval_workspace, incident)
    mark_done(eval_workspace.store, "replayed", incident)
    rows = [[case_id, each.result, f"{each.failures} of {each.trials}"] for case_id, each in replays.items()]
    table = dg.MetadataValue.md(markdown.table(Grid(["Case", "Result", "Failed"], rows)))
    return dg.MaterializeResult(metadata={"replays": table, **Counter(each.result for each in replays.values())})


def _next_attempt(instance: dg.DagsterInstance, job: str, tags: dict[str, str]) -> int | None:
    """None while a run is under way, or while backing off. Dagster's own retries end, and an incident must not."""
    filters = dg.RunsFilter(job_name=job, tags=tags)
    latest, attempts = instance.get_run_records(filters, limit=1), instance.get_runs_count(filters)
    if not latest:
        return 1
    wait_s = min(_LONGEST_RETRY_WAIT_S, 60 * (2 ** min(attempts - 1, 20) - 1))
    ready = latest[0].dagster_run.is_finished and time.time() - (latest[0].end_time or 0) >= wait_s
    return attempts + 1 if ready else None


def _rollback_run(instance: dg.DagsterInstance, incident: Incident) -> dg.RunRequest | None:
    if attempt := _next_attempt(instance, auto_rollback.name, tags := {"incident": incident.id}):
        config = {"ops": {"restore_for_incident": {"config": {"incident": incident.id}}}}
        return dg.RunRequest(f"{incident.id}:rollback:{attempt}", config, tags, auto_rollback.name)
    return None


def _mining_run(instance: dg.DagsterInstance, incident: Incident) -> dg.RunRequest | None:
    if attempt := _next_attempt(instance, handle_regression.name, {"dagster/partition": incident.id}):
        return dg.RunRequest(f"{incident.id}:{attempt}", job_name=handle_regression.name, partition_key=incident.id)
    return None


auto_rollback = job_of("auto_rollback", restore_for_incident)
handle_regression = local_job(
    "handle_regression", [regression_cases, regression_replay], "Mines an incident's cases and replays them."
)


@dg.sensor(jobs=[auto_rollback, handle_regression], minimum_interval_seconds=30)
def regression_sensor(context: dg.SensorEvaluationContext, eval_workspace: WorkspaceParam) -> dg.SensorResult:
    """Keeps no cursor: each tick asks the store which incidents are unfinished."""
    try:
        monitoring.poll_alarms(eval_workspace.project.production(), eval_workspace.store)
    except InfrastructureError as error:
        context.log.warning(str(error))
    waiting = incidents_lacking(eval_workspace.store, "replayed")
    # One rollback at a time, or two incidents could undo two releases.
    urgent = next((each for each in waiting if calls_for_rollback(eval_workspace, each)), None)
    requests = (
        [_rollback_run(context.instance, urgent)]
        if urgent
        else [_mining_run(context.instance, each) for each in waiting]
    )
    return dg.SensorResult(
        list(filter(None, requests)),
        dynamic_partitions_requests=[INCIDENTS.build_add_request([each.id for each in waiting])] if waiting else [],
    )


def production_definitions(project: Project) -> dg.Definitions:
    """The assets show even with no `production` config."""
    config = project.config.production
    watching, mining = (
        [production_traces, production_scores.asset, production_metrics],
        [regression_cases, regression_replay],
    )
    monitor = local_job("monitor_production", watching, "Reads, scores and measures new sessions.")
    return dg.Definitions(
        assets=[*watching, *mining],
        jobs=[monitor, handle_regression, auto_rollback],
        schedules=[dg.ScheduleDefinition("monitoring", job=monitor, cron_schedule=config.schedule)] if config else [],
        sensors=[regression_sensor] if config else [],
    )
