"""The gate as one run that needs no partition: it finds out which candidate the configured agent is."""

from collections.abc import Sequence

import dagster as dg
from dagster._core.events import AssetMaterializationPlannedData

from eval_pipeline.config.project import Project
from eval_pipeline.defs import evaluation, gate, suite
from eval_pipeline.defs.executors import configured_executor
from eval_pipeline.defs.resources import WorkspaceParam
from eval_pipeline.defs.run_plans import evaluation_of, register_candidate
from eval_pipeline.defs.steps import Step, record
from eval_pipeline.reporting import headlines


def _announce_the_gate(context: dg.OpExecutionContext, candidate: str) -> None:
    """A partition turns red only if a failed run had planned it, and Dagster has no public way to plan one late."""
    planned = AssetMaterializationPlannedData(gate.pass_k_gate.asset.key, partition=candidate)
    event = dg.DagsterEvent.build_asset_materialization_planned_event(context.job_name, "decide", planned)
    context.instance.report_dagster_event(event, context.run.run_id)


def current_agent_job(project: Project, inputs: Sequence[Step], plan: dg.AssetsDefinition) -> dg.JobDefinition:
    trials = evaluation.trials_asset(project)

    @dg.op(out=dg.Out(dg.Nothing))
    def register_and_evaluate(
        context: dg.OpExecutionContext, config: evaluation.RequestConfig, eval_workspace: WorkspaceParam
    ) -> None:
        candidate = register_candidate(context.instance, eval_workspace, config)
        context.instance.add_run_tags(context.run.run_id, {"candidate": candidate})
        _announce_the_gate(context, candidate)
        for each in inputs:
            if failed := record(context, each.asset, each.work(context, eval_workspace), candidate):
                raise dg.Failure(failed[0])
        record(context, suite.judge_calibration, [suite.calibration(eval_workspace, suite.Labels())], candidate)
        record(context, plan, [evaluation.make_plan(context, eval_workspace, config, candidate)], candidate)

    @dg.op(ins={"counted": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
    def decide(context: dg.OpExecutionContext, eval_workspace: WorkspaceParam) -> None:
        own = evaluation_of(context, eval_workspace)
        record(context, trials, [dg.MaterializeResult()], own.plan.candidate)
        for each in [*evaluation.layer_results, gate.verdict, gate.evaluation_report, gate.pass_k_gate]:
            record(context, each.asset, each.work(context, eval_workspace), own.plan.candidate)
        if not (decided := own.required_verdict()).passed:
            metadata = gate.report_link(eval_workspace, decided)
            raise dg.Failure(f"{decided.candidate}: {headlines.headline(decided)}", metadata, allow_retries=False)

    @dg.job(executor_def=configured_executor(project))
    def evaluate_current_agent() -> None:
        """Evaluates the configured agent, as `eval-pipeline gate` does."""
        decide(evaluation.run_all_trials(project, register_and_evaluate()))

    return evaluate_current_agent
