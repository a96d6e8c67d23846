"""The jobs and schedules that evaluate a candidate."""

from pkgutil import resolve_name
from typing import Any

import dagster as dg

from eval_pipeline.config.project import Execution, Project
from eval_pipeline.defs import evaluation, gate, suite
from eval_pipeline.defs.evaluation import RequestConfig
from eval_pipeline.defs.launching import Launcher, register_candidate
from eval_pipeline.defs.resources import Evals
from eval_pipeline.errors import InputError
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.reporting import markdown

_EXECUTORS = {
    "in_process": "dagster:in_process_executor",
    "multiprocess": "dagster:multiprocess_executor",
    "celery": "dagster_celery:celery_executor",
    "ecs": "dagster_aws.ecs:ecs_executor",
    "k8s": "dagster_k8s:k8s_job_executor",
}


def _executor(execution: Execution) -> Any:
    if execution.executor == "in_process":
        return dg.in_process_executor
    try:
        return resolve_name(_EXECUTORS[execution.executor]).configured(execution.config)
    except ImportError as error:
        raise InputError(f"execution.executor: {error}. Install that package.") from None


def local_job(name: str, selection: Any, description: str) -> Any:
    """In one process: a process per step would spend most of its time on imports."""
    return dg.define_asset_job(name, selection, description=description, executor_def=dg.in_process_executor)


@dg.op
def register_and_evaluate(context: dg.OpExecutionContext, config: RequestConfig, evals: Evals) -> None:
    decided = Launcher(evals, context.instance).evaluate(config).required_verdict()
    if not decided.passed:
        summary = dg.MetadataValue.md(markdown.summary(decided))
        raise dg.Failure(f"{decided.candidate}: {decided.verdict}", metadata={"summary": summary})


@dg.job(executor_def=dg.in_process_executor)
def evaluate_current_agent() -> None:
    """Registers the configured agent as a candidate and runs release_gate on it."""
    register_and_evaluate()


@dg.schedule(cron_schedule="0 2 * * *", job_name="release_gate")
def nightly_evaluation(context: dg.ScheduleEvaluationContext, evals: Evals) -> dg.RunRequest:
    return dg.RunRequest(partition_key=register_candidate(context.instance, evals, Request()))


def gate_definitions(project: Project) -> dg.Definitions:
    config = project.config
    assets = [
        suite.case_suite,
        suite.judge_calibration,
        evaluation.plan_asset(has_index=config.inventory is not None),
        evaluation.trials,
        *evaluation.layer_results,
        gate.verdict,
        gate.evaluation_report,
        gate.gate_asset(list(config.layers.enabled())),
    ]
    jobs = [
        evaluate_current_agent,
        local_job("suite_audit", [suite.case_suite], "Replays spoiled transcripts against the cases."),
        suite.judge_audit,
        local_job("calibrate_judge", [suite.judge_calibration], "Records a labelled sheet."),
    ]
    schedules = [nightly_evaluation]
    if config.inventory:
        from eval_pipeline.defs.stock import stock_assets

        assets += (stock := stock_assets(config.inventory))
        jobs.append(refresh := local_job("refresh_stock", stock, "Reloads the stock and updates the index."))
        schedules.append(dg.ScheduleDefinition(name="daily_stock_refresh", job=refresh, cron_schedule="0 1 * * *"))
    release_gate = dg.define_asset_job(
        "release_gate",
        dg.AssetSelection.assets(*assets) - dg.AssetSelection.checks(suite.catches_mutants),
        description="Evaluates one candidate and says whether it may ship.",
        executor_def=_executor(config.execution),
    )
    return dg.Definitions(assets, schedules, jobs=[release_gate, *jobs], asset_checks=[suite.catches_mutants])
