"""Jobs by which people decide things: drafts, and a rollout's steps."""

import dagster as dg

from eval_pipeline.common.errors import InputError, ReleaseRefusedError
from eval_pipeline.config.project import Project
from eval_pipeline.defs.resources import WorkspaceParam
from eval_pipeline.review import approval
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.rollout.releases import roll_back
from eval_pipeline.suite.drafts import Drafts


class DraftChoices(dg.Config):
    approve: list[str] = []
    reject: list[str] = []


class Start(dg.Config):
    candidate: str
    override: str | None = None


class Approval(dg.Config):
    # Named, so that running the job again cannot approve whatever has come next.
    candidate: str
    stage: str
    override: str | None = None


class Reason(dg.Config):
    reason: str


@dg.op
def review(context: dg.OpExecutionContext, config: DraftChoices, eval_workspace: WorkspaceParam) -> None:
    """Approves drafts into the suite, or rejects them. Their ids are on release_status."""
    drafts = Drafts(eval_workspace.store)
    approved, rejected = drafts.named(config.approve), drafts.named(config.reject)
    if not (approved or rejected) or set(config.approve) & set(config.reject):
        raise InputError("Name each draft under one of `approve` and `reject`.")
    for draft in approved:
        context.log.info(f"Wrote {approval.approve(eval_workspace, draft)}.")
    for draft in rejected:
        drafts.reject(draft)


@dg.op
def start(config: Start, eval_workspace: WorkspaceParam) -> None:
    """Begins a rollout of a candidate that has passed the gate. rollout_sensor then runs its stages."""
    stages.start(eval_workspace, config.candidate, config.override)


@dg.op
def approve(config: Approval, eval_workspace: WorkspaceParam) -> None:
    """Lets the present stage move live traffic, or with `override` and a reason, skips it."""
    rollout = Ledger(eval_workspace.store).history().require_active()
    if config.stage != rollout.stage or config.candidate not in (
        rollout.candidate,
        rollout.candidate.rpartition("-")[0],
    ):
        raise ReleaseRefusedError(f"The rollout has {rollout.candidate} at {rollout.stage}, so nothing was approved.")
    stages.approve(eval_workspace, config.override)


@dg.op
def abort(config: Reason, eval_workspace: WorkspaceParam) -> None:
    """Ends the rollout, and sends every user to the live version."""
    stages.abort(eval_workspace, config.reason)


@dg.op
def restore(context: dg.OpExecutionContext, config: Reason, eval_workspace: WorkspaceParam) -> None:
    """Restores the previous release."""
    context.log.info(roll_back(eval_workspace, config.reason).detail)


def job_of(name: str, op: dg.OpDefinition) -> dg.JobDefinition:
    @dg.job(name=name, description=op.description, executor_def=dg.in_process_executor)
    def job() -> None:
        op()

    return job


def decision_jobs(project: Project) -> list[dg.JobDefinition]:
    rollout = {"start_rollout": start, "approve_stage": approve, "abort_rollout": abort, "roll_back_release": restore}
    ops = {"review_drafts": review} | (rollout if project.config.rollout else {})
    return [job_of(name, op) for name, op in ops.items()]
