"""Which evaluation a Dagster run is working on."""

import dagster as dg

from eval_pipeline.common.errors import InputError
from eval_pipeline.defs.resources import CANDIDATES, Context
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.planning import current_candidate
from eval_pipeline.evaluation.stored import NO_RUN, Evaluation, evaluations
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record


class RunPlan(Record):
    evaluation: str
    early_stop: bool = False
    finishes_a_regrade: bool = False
    stands: bool = False
    """It is an earlier agent's, so nothing can be run and its verdict is only shown again."""


def register_candidate(instance: dg.DagsterInstance, workspace: Workspace, request: Request) -> str:
    candidate = current_candidate(workspace.project, workspace.store, request)
    instance.add_dynamic_partitions(str(CANDIDATES.name), [candidate])
    return candidate


def begin_run(context: Context, workspace: Workspace, evaluation: Evaluation, early_stop: bool, stands: bool) -> None:
    workspace.evaluations_by_run[context.run.run_id] = evaluation
    finishes = evaluation.runs_agent and evaluation.plan.regraded_from is not None
    plan = RunPlan(evaluation=evaluation.name, early_stop=early_stop, finishes_a_regrade=finishes, stands=stands)
    workspace.store.create(keys.run_plan(context.run.run_id), plan)


def run_plan(context: Context, workspace: Workspace) -> RunPlan:
    """This run's own, or where the plan was not selected, the candidate's latest."""
    for run_id in filter(None, [context.run.run_id, context.run.parent_run_id, context.run.root_run_id]):
        if plan := workspace.store.find(keys.run_plan(run_id), RunPlan):
            return plan
    if latest := next(evaluations(workspace.store, context.partition_key), None):
        return RunPlan(evaluation=latest.name)
    raise InputError(f"{context.partition_key} has no evaluation yet. Materialize evaluation_plan first.")


def evaluation_of(context: Context, workspace: Workspace) -> Evaluation:
    run_id, opened = context.run.run_id, workspace.evaluations_by_run
    if run_id not in opened:
        plan = run_plan(context, workspace)
        opened[run_id] = Evaluation.open(workspace.store, plan.evaluation, NO_RUN if plan.stands else run_id)
        opened[run_id].runs_agent |= plan.finishes_a_regrade
    return opened[run_id]
