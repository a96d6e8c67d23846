"""An asset whose work can also be done inside an op, by a run that learns its candidate only once it has begun."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import dagster as dg

from eval_pipeline.defs.resources import CANDIDATES, Context, WorkspaceParam
from eval_pipeline.evaluation.workspace import Workspace

Result = dg.MaterializeResult[Any] | dg.AssetCheckResult | dg.AssetObservation
Work = Callable[[Context, Workspace], Iterable[Result]]


class Step(NamedTuple):
    asset: dg.AssetsDefinition
    work: Work


def step(**options: Any) -> Callable[[Work], Step]:
    """Takes the options of `dagster.asset`."""

    def define(work: Work) -> Step:
        def compute(context: dg.AssetExecutionContext, eval_workspace: WorkspaceParam) -> Iterator[Any]:
            yield from work(context, eval_workspace)

        named: dict[str, Any] = {"name": work.__name__, "description": work.__doc__} | options
        return Step(dg.asset(**named)(compute), work)

    return define


def candidate_check(name: str, asset: str, description: str) -> dg.AssetCheckSpec:
    """It blocks. Partitioned, or all candidates would share one status. Dagster warns that this is a preview."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Specifying a partitions_def on an AssetCheckSpec")
        return dg.AssetCheckSpec(name, asset=asset, description=description, blocking=True, partitions_def=CANDIDATES)


def record(context: Context, asset: dg.AssetsDefinition, results: Iterable[Result], candidate: str) -> list[str]:
    """Logs what the asset's own step would have. Returns the descriptions of the blocking checks that failed."""
    partition, failed = candidate if asset.partitions_def else None, []
    blocking = {spec.name for spec in asset.check_specs if spec.blocking}
    for result in results:
        event: Any = result
        if isinstance(result, dg.MaterializeResult):
            event = dg.AssetMaterialization(asset.key, metadata=result.metadata, partition=partition)
        elif isinstance(result, dg.AssetCheckResult):
            name = str(result.check_name)
            facts: dict[str, Any] = {"description": result.description, "severity": result.severity}
            event = dg.AssetCheckEvaluation(
                asset.key, name, result.passed, result.metadata, blocking=name in blocking, partition=partition, **facts
            )
            failed += [f"{name}: {result.description}"] if name in blocking and not result.passed else []
        context.log_event(event)
    return failed
