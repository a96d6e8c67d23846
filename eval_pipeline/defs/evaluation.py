"""From a plan to graded trials."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from eval_pipeline.config.layers import LAYER_NAMES, LayerName
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import CANDIDATES, Evals
from eval_pipeline.evaluation.early_stop import EarlyStop, earlier_failures
from eval_pipeline.evaluation.execution import Execution, Shard, grade_remaining, settle_doubts_of_all_shards
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.planning import Planner
from eval_pipeline.evaluation.preflight import preflight
from eval_pipeline.gate.layers import decide_layer
from eval_pipeline.reporting.progress import trial_progress
from eval_pipeline.rollout.ledger import current_release
from eval_pipeline.traces.recordings import read_recording

SHARD_IO = "eval_shard_io"


class RequestConfig(dg.Config, Request):
    pass


def plan_asset(has_index: bool) -> dg.AssetsDefinition:
    @dg.asset(
        group_name="evaluation",
        partitions_def=CANDIDATES,
        deps=["case_suite", "judge_calibration", *(["vehicle_index"] if has_index else [])],
    )
    def evaluation_plan(
        context: dg.AssetExecutionContext, config: RequestConfig, evals: Evals
    ) -> dg.MaterializeResult[Any]:
        """Freezes the agent, suite, index, judge and thresholds that this evaluation is of."""
        release = current_release(evals.store)
        planner = Planner(evals.participants, evals.store, context.partition_key, context.run.run_id, release)
        if config.regrade:
            evaluation = planner.for_regrade(config, evals.suite)
        elif config.transcripts:
            recording = partial(read_recording, Path(config.transcripts), evals.suite)
            evaluation = planner.for_recording(config, evals.suite, evals.data(), recording)
        else:
            evaluation = planner.for_agent(config, evals.suite, evals.data())
        evals.begin(context, evaluation, config.early_stop)
        if config.resume:
            stored = len(evaluation.evidence.grades)
            tell(context, f"Going on with {evaluation.name}, which has {stored:,} trials stored.")
        digests = dg.MetadataValue.json(evaluation.plan.digests.model_dump())
        return dg.MaterializeResult(
            metadata={"evaluation": evaluation.name, "cases": len(evaluation.checklists), "digests": digests}
        )

    return evaluation_plan


@dg.op(ins={"plan": dg.In(dg.Nothing)}, out=dg.DynamicOut(Shard, io_manager_key=SHARD_IO))
def split_trials(context: dg.OpExecutionContext, evals: Evals) -> Iterator[dg.DynamicOutput[Shard]]:
    evaluation = evals.evaluation(context)
    if preflight(evals.participants, evaluation, partial(tell, context)):
        # Stopping early needs every grade in one place.
        count = 1 if evals.run_plan(context).early_stop else min(evals.config.execution.shards, len(evaluation.cases))
        for number in range(count):
            yield dg.DynamicOutput(Shard(number, count), mapping_key=str(number))


@dataclass(frozen=True)
class ShardWork:
    trials: int
    spent_usd: float


@dg.op(out=dg.Out(ShardWork, io_manager_key=SHARD_IO))
def run_shard(context: dg.OpExecutionContext, evals: Evals, shard: Shard) -> ShardWork:
    evaluation = evals.evaluation(context)
    with shard.claim(evaluation):
        execution = Execution(evals.participants, evaluation, shard)
        with trial_progress(len(execution.unrun())) as progress:
            execution.progress = progress
            if evals.run_plan(context).early_stop:
                EarlyStop(execution, earlier_failures(evaluation), random.Random(evaluation.plan.id)).run()
            else:
                execution.run_in_full()
    return ShardWork(progress.done, execution.budget.spent)


@dg.op(out=dg.Out(dg.Nothing))
def count_trials(context: dg.OpExecutionContext, evals: Evals, finished: list[ShardWork]) -> dg.Output[None]:
    evaluation, run_now = evals.evaluation(context), sum(each.trials for each in finished)
    if len(finished) > 1:
        settle_doubts_of_all_shards(evals.participants, evaluation, sum(each.spent_usd for each in finished))
    stored_at = evals.store.locate(evaluation.key("trials"))
    return dg.Output(None, metadata={"run now": run_now, "shards": len(finished), "stored at": stored_at})


@dg.graph_asset(
    group_name="evaluation",
    partitions_def=CANDIDATES,
    ins={"evaluation_plan": dg.AssetIn(dagster_type=dg.Nothing)},
    description="Runs the agent k times on each case, and stores and grades each transcript as it lands.",
)
def trials(evaluation_plan: None) -> Any:
    return count_trials(split_trials(evaluation_plan).map(run_shard).collect())


def _results_asset(name: LayerName) -> dg.AssetsDefinition:
    @dg.asset(
        name=f"{name}_results",
        group_name="evaluation",
        partitions_def=CANDIDATES,
        deps=[trials],
        description=f"The {name.replace('_', ' ')} layer's grades.",
    )
    def results(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
        evaluation = evals.evaluation(context)
        if (layer := evaluation.plan.rules.layers.enabled().get(name)) is None:
            return dg.MaterializeResult(metadata={"layer": "off"})
        grade_remaining(evals.participants, evaluation, name)
        result = decide_layer(name, layer, evaluation.evidence)
        figures = {"pass rate": result.pass_rate, "pass^k": result.pass_hat_k.get(evaluation.plan.rules.trials)}
        return dg.MaterializeResult(metadata={"cases": result.cases, "errors": result.errors, **figures})

    return results


layer_results = [_results_asset(name) for name in LAYER_NAMES]
