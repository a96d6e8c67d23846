"""The jobs and schedules that evaluate a candidate."""

from typing import Any

import dagster as dg

from eval_pipeline.config.project import Project
from eval_pipeline.defs import evaluation, gate, suite
from eval_pipeline.defs.current_agent import current_agent_job
from eval_pipeline.defs.executors import configured_executor, local_job
from eval_pipeline.defs.resources import WorkspaceParam
from eval_pipeline.defs.run_plans import register_candidate
from eval_pipeline.defs.stock import stock_steps
from eval_pipeline.evaluation.plan import Request


@dg.schedule(cron_schedule="0 2 * * *", job_name="release_gate")
def nightly_evaluation(context: dg.ScheduleEvaluationContext, eval_workspace: WorkspaceParam) -> dg.RunRequest:
    return dg.RunRequest(partition_key=register_candidate(context.instance, eval_workspace, Request()))


def gate_definitions(project: Project) -> dg.Definitions:
    stock = stock_steps(project.config.inventory) if project.config.inventory else []
    inputs, plan = [suite.case_suite, *stock], evaluation.plan_asset(has_index=bool(stock))
    steps = [*inputs, *evaluation.layer_results, gate.verdict, gate.evaluation_report, gate.pass_k_gate]
    assets = [suite.judge_calibration, plan, evaluation.trials_asset(project), *(each.asset for each in steps)]
    jobs: list[Any] = [
        dg.define_asset_job(
            "release_gate",
            dg.AssetSelection.assets(*assets) - dg.AssetSelection.checks(suite.catches_mutants),
            description="Evaluates one candidate and says whether it may ship.",
            executor_def=configured_executor(project),
        ),
        current_agent_job(project, inputs, plan),
        local_job("suite_audit", [suite.case_suite.asset], "Replays spoiled transcripts against the cases."),
        suite.judge_audit,
        local_job("calibrate_judge", [suite.judge_calibration], "Records a labelled sheet."),
    ]
    schedules = [nightly_evaluation]
    if stock:
        refresh = local_job("refresh_stock", [each.asset for each in stock], "Reloads the stock and updates the index.")
        jobs.append(refresh)
        schedules.append(dg.ScheduleDefinition(name="daily_stock_refresh", job=refresh, cron_schedule="0 1 * * *"))
    return dg.Definitions(assets, schedules, jobs=jobs, asset_checks=[suite.catches_mutants])
