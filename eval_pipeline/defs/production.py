"""The monitoring assets, and the sensor that acts on what they find."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_pipeline.config.project import Project
from eval_pipeline.defs.gate_jobs import local_job
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import INCIDENTS, Evals
from eval_pipeline.errors import InfrastructureError
from eval_pipeline.production import monitoring
from eval_pipeline.production.incidents import BLIND_SPOTS, incidents_lacking, load_incident, mark_done, send_alert
from eval_pipeline.production.intake import take_in
from eval_pipeline.production.judging import score_new_batches
from eval_pipeline.production.metrics import METRICS
from eval_pipeline.production.mining import mine
from eval_pipeline.production.replay import replay_incident
from eval_pipeline.reporting import markdown
from eval_pipeline.reporting.production import metrics_grid
from eval_pipeline.reporting.text import Grid
from eval_pipeline.rollout import shadow
from eval_pipeline.rollout.releases import roll_back_for

_CHECKED = [*METRICS, "safety", "other_checks", *BLIND_SPOTS]
_LONGEST_RETRY_WAIT_S = 6 * 3600


@dg.asset(group_name="production", kinds={"opentelemetry"})
def production_traces(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
    """New turns, graded by code on their true text. Only a few are kept, redacted."""
    batch = take_in(evals, shadow.is_under_way(evals.store))
    for problem in batch.problems:
        tell(context, f"Skipped {problem}")
    return dg.MaterializeResult(metadata=batch.model_dump(include={"turns", "closed", "pending", "late_turns"}))


@dg.asset(group_name="production", deps=[production_traces])
def production_scores(evals: Evals) -> dg.MaterializeResult[Any]:
    """What code found in every session, and judges in a sample."""
    states = sum((Counter(batch.states) for batch in score_new_batches(evals)), Counter())
    return dg.MaterializeResult(metadata={state: states[state] for state in ("scored", "not_sampled", "errored")})


@dg.asset(
    group_name="production",
    deps=[production_scores],
    kinds={"cloudwatch"},
    check_specs=[dg.AssetCheckSpec(name, asset="production_metrics") for name in _CHECKED],
)
def production_metrics(evals: Evals) -> Iterator[Any]:
    """The newest batch's metrics. A check warns about this batch alone, and errs while its signal is in alarm."""
    config = evals.project.production()
    if (measured := monitoring.measure_new_batches(config, evals.store)) is None:
        raise dg.Failure("Nothing has been scored yet. Materialize production_scores first.")
    table = dg.MetadataValue.md(markdown.table(metrics_grid(measured, config)))
    yield dg.MaterializeResult(metadata={"metrics": table, **{each.label: each.value for each in measured.readings}})
    for name in _CHECKED:
        readings = {each.label: each.value for each in measured.readings if each.metric == name}
        unmeasured, alarmed = name in METRICS and not readings, measured.watch.is_alarmed(name)
        yield dg.AssetCheckResult(
            check_name=name,
            passed=not (alarmed or unmeasured or measured.is_past_alert(name, config)),
            severity=dg.AssetCheckSeverity.ERROR if alarmed else dg.AssetCheckSeverity.WARN,
            description="Nothing measured this in the newest batch." if unmeasured else None,
            metadata=readings,
        )


@dg.asset(group_name="production", deps=[production_scores], partitions_def=INCIDENTS)
def regression_cases(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
    """Cases made of an incident's failing sessions, waiting for review."""
    config, incident = evals.project.production(), load_incident(evals.store, context.partition_key)
    rolled_back = roll_back_for(evals, incident)
    mined = mine(evals, incident)
    if incident.alarm:
        send_alert(config, evals.store, incident.model_copy(update={"examples": mined.examples}))
    return dg.MaterializeResult(
        metadata={
            "signals": ", ".join(incident.signals),
            "failing sessions": mined.failing_sessions,
            "cases": dg.MetadataValue.md(markdown.bullets(mined.case_ids)),
            "rolled back": rolled_back,
        }
    )


@dg.asset(group_name="production", deps=[regression_cases], partitions_def=INCIDENTS)
def regression_replay(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
    """Each mined case run k times on `production.replay_agent`. It makes no verdict."""
    incident = load_incident(evals.store, context.partition_key)
    replays = replay_incident(evals, incident)
    mark_done(evals.store, "replayed", incident)
    rows = [[case_id, each.result, f"{each.failures} of {each.trials}"] for case_id, each in replays.items()]
    table = dg.MetadataValue.md(markdown.table(Grid(["Case", "Result", "Failed"], rows)))
    return dg.MaterializeResult(metadata={"replays": table, **Counter(each.result for each in replays.values())})


def next_attempt(instance: dg.DagsterInstance, job: str, partition: str) -> int | None:
    """None while a run is under way, or while backing off. A spent run key is never tried again, hence the count."""
    filters = dg.RunsFilter(job_name=job, tags={"dagster/partition": partition})
    latest, attempts = instance.get_run_records(filters, limit=1), instance.get_runs_count(filters)
    if not latest:
        return 1
    wait_s = min(_LONGEST_RETRY_WAIT_S, 60 * (2 ** min(attempts - 1, 20) - 1))
    ready = latest[0].dagster_run.is_finished and time.time() - (latest[0].end_time or 0) >= wait_s
    return attempts + 1 if ready else None


@dg.sensor(job_name="handle_regression", minimum_interval_seconds=30)
def regression_sensor(context: dg.SensorEvaluationContext, evals: Evals) -> dg.SensorResult:
    """Keeps no cursor: each tick asks the store which incidents are unfinished."""
    try:
        monitoring.poll_alarms(evals.project.production(), evals.store)
    except InfrastructureError as error:
        context.log.warning(str(error))
    waiting = [incident.id for incident in incidents_lacking(evals.store, "replayed")]
    attempts = {each: next_attempt(context.instance, "handle_regression", each) for each in waiting}
    return dg.SensorResult(
        [dg.RunRequest(f"{each}:{attempt}", partition_key=each) for each, attempt in attempts.items() if attempt],
        dynamic_partitions_requests=[INCIDENTS.build_add_request(waiting)] if waiting else [],
    )


def production_definitions(project: Project) -> dg.Definitions:
    """The assets show even with no `production` config, and refuse to run."""
    config = project.config.production
    watching, mining = [production_traces, production_scores, production_metrics], [regression_cases, regression_replay]
    monitor = local_job("monitor_production", watching, "Reads, scores and measures new sessions.")
    return dg.Definitions(
        assets=[*watching, *mining],
        jobs=[monitor, local_job("handle_regression", mining, "Mines an incident's cases and replays them.")],
        schedules=[dg.ScheduleDefinition("monitoring", job=monitor, cron_schedule=config.schedule)] if config else [],
        sensors=[regression_sensor] if config else [],
    )
