"""From a plan to graded trials."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from eval_pipeline.common.errors import OtherAgentError
from eval_pipeline.config.layers import LAYER_NAMES, LayerName
from eval_pipeline.config.project import Project
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import CANDIDATES, Context, WorkspaceParam
from eval_pipeline.defs.run_plans import begin_run, evaluation_of, run_plan
from eval_pipeline.defs.steps import Result, Step, step
from eval_pipeline.defs.tables import table_options
from eval_pipeline.evaluation.early_stop import EarlyStop, earlier_failures
from eval_pipeline.evaluation.execution import Execution, Shard, grade_remaining, settle_doubts_of_all_shards
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.planning import Planner
from eval_pipeline.evaluation.preflight import preflight
from eval_pipeline.evaluation.stored import Evaluation, newest_whole_evaluation, standing_evaluation
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.reporting import frames
from eval_pipeline.reporting.progress import trial_progress
from eval_pipeline.rollout.ledger import current_release
from eval_pipeline.storage import keys
from eval_pipeline.traces.recordings import read_recording

SHARD_IO = "eval_shard_io"


class RequestConfig(dg.Config, Request):
    pass


def _planned(context: Context, workspace: Workspace, request: Request, candidate: str) -> Evaluation:
    release = current_release(workspace.store)
    planner = Planner(workspace.participants, workspace.store, candidate, context.run.run_id, release)
    if request.regrade:
        return planner.for_regrade(request, workspace.suite)
    if request.transcripts:
        recording = partial(read_recording, Path(request.transcripts), workspace.suite)
        return planner.for_recording(request, workspace.suite, workspace.data(), recording)
    return planner.for_agent(request, workspace.suite, workspace.data())


def make_plan(context: Context, workspace: Workspace, request: Request, candidate: str) -> dg.MaterializeResult[Any]:
    try:
        evaluation, stands = _planned(context, workspace, request, candidate), False
    except OtherAgentError:
        is_known = candidate in workspace.store.children(keys.EVALUATIONS)
        earlier = standing_evaluation(workspace.store, candidate) if is_known else None
        if not (earlier and earlier.verdict()):
            raise
        evaluation, stands = earlier, True
        tell(context, f"{candidate} is no longer the configured agent, so its verdict stands.")
    begin_run(context, workspace, evaluation, request.early_stop, stands)
    if request.resume:
        tell(context, f"Going on with {evaluation.name}, which has {len(evaluation.grades):,} trials stored.")
    digests = dg.MetadataValue.json(evaluation.plan.digests.model_dump())
    return dg.MaterializeResult(
        metadata={"evaluation": evaluation.name, "cases": len(evaluation.checklists), "digests": digests}
    )


def plan_asset(has_index: bool) -> dg.AssetsDefinition:
    @dg.asset(
        group_name="evaluation",
        partitions_def=CANDIDATES,
        deps=["case_suite", "judge_calibration", *(["vehicle_index"] if has_index else [])],
    )
    def evaluation_plan(
        context: dg.AssetExecutionContext, config: RequestConfig, eval_workspace: WorkspaceParam
    ) -> dg.MaterializeResult[Any]:
        """Freezes the agent, suite, index, judge and thresholds that this evaluation is of."""
        return make_plan(context, eval_workspace, config, context.partition_key)

    return evaluation_plan


@dg.op(ins={"plan": dg.In(dg.Nothing)}, out=dg.DynamicOut(Shard, io_manager_key=SHARD_IO))
def split_trials(context: dg.OpExecutionContext, eval_workspace: WorkspaceParam) -> Iterator[dg.DynamicOutput[Shard]]:
    evaluation = evaluation_of(context, eval_workspace)
    if not run_plan(context, eval_workspace).stands and preflight(
        eval_workspace.participants, evaluation, partial(tell, context)
    ):
        # Stopping early needs every grade in one place.
        count = (
            1
            if run_plan(context, eval_workspace).early_stop
            else min(eval_workspace.config.execution.shards, len(evaluation.cases))
        )
        for number in range(count):
            yield dg.DynamicOutput(Shard(number, count), mapping_key=str(number))


@dataclass(frozen=True)
class ShardWork:
    trials: int
    spent_usd: float


@dg.op(out=dg.Out(ShardWork, io_manager_key=SHARD_IO))
def run_shard(context: dg.OpExecutionContext, eval_workspace: WorkspaceParam, shard: Shard) -> ShardWork:
    evaluation = evaluation_of(context, eval_workspace)
    with shard.claim(evaluation):
        execution = Execution(eval_workspace.participants, evaluation, shard)
        with trial_progress(len(execution.unrun())) as progress:
            execution.progress = progress
            if run_plan(context, eval_workspace).early_stop:
                EarlyStop(execution, earlier_failures(evaluation), random.Random(evaluation.plan.id)).run()
            else:
                execution.run_in_full()
    return ShardWork(progress.done, execution.budget.spent)


@dg.op(out=dg.Out(dg.Nothing))
def count_trials(
    context: dg.OpExecutionContext, eval_workspace: WorkspaceParam, finished: list[ShardWork]
) -> dg.Output[None]:
    evaluation, run_now = evaluation_of(context, eval_workspace), sum(each.trials for each in finished)
    if len(finished) > 1:
        settle_doubts_of_all_shards(eval_workspace.participants, evaluation, sum(each.spent_usd for each in finished))
    stored_at = eval_workspace.store.locate(evaluation.key("trials"))
    return dg.Output(None, metadata={"run now": run_now, "shards": len(finished), "stored at": stored_at})


def run_all_trials(project: Project, plan: Any) -> Any:
    """A shard whose own process died is run again, and goes on from its stored trials."""
    apart = project.config.execution.executor != "in_process"
    shard = run_shard.with_retry_policy(dg.RetryPolicy(max_retries=1)) if apart else run_shard
    return count_trials(split_trials(plan).map(shard).collect())


def trials_asset(project: Project) -> dg.AssetsDefinition:
    @dg.graph_asset(
        group_name="evaluation",
        partitions_def=CANDIDATES,
        ins={"evaluation_plan": dg.AssetIn(dagster_type=dg.Nothing)},
        description="Runs the agent k times on each case, and stores and grades each transcript as it lands.",
    )
    def trials(evaluation_plan: None) -> Any:
        return run_all_trials(project, evaluation_plan)

    return trials


def _results_step(name: LayerName) -> Step:
    @step(
        name=f"{name}_results",
        group_name="evaluation",
        partitions_def=CANDIDATES,
        deps=["trials"],
        description=f"The {name.replace('_', ' ')} layer's outcome for each trial.",
        **table_options(frames.ResultRow),
    )
    def results(context: Context, workspace: Workspace) -> Iterator[Result]:
        evaluation = evaluation_of(context, workspace)
        if name not in evaluation.plan.rules.layers.enabled():
            yield dg.MaterializeResult(value=None, metadata={"dagster/row_count": 0, "layer": "off"})
            return
        if not run_plan(context, workspace).stands:
            grade_remaining(workspace.participants, evaluation, name)
        plan = evaluation.plan
        shown = newest_whole_evaluation(workspace.store, plan.candidate) if plan.partial else evaluation
        table = shown.evidence.layer_statuses(name) if shown else {}
        counts = Counter(each.value for row in table.values() for each in row)
        yield dg.MaterializeResult(value=None, metadata={"dagster/row_count": counts.total(), **counts})

    return results


layer_results = [_results_step(name) for name in LAYER_NAMES]
