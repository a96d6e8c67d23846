"""Moves a rollout along. Every step checks for itself that it is allowed."""

from collections.abc import Callable
from typing import Any

from eval_pipeline.common.errors import InputError, PipelineError, ReleaseRefusedError
from eval_pipeline.common.user_code import load_object
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production.splits import end_split
from eval_pipeline.rollout.ab_test import run_ab_test
from eval_pipeline.rollout.clearance import clear
from eval_pipeline.rollout.ledger import MOVES_TRAFFIC, Entry, History, Ledger, Rollout, Stage
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.rollout.releases import live_version, release
from eval_pipeline.rollout.shadow import compare_in_shadow
from eval_pipeline.rollout.staging import validate_staging

_WORK: dict[Stage, Callable[[Attempt], Progress]] = {
    "staging_validation": validate_staging,
    "shadow_comparison": compare_in_shadow,
    "ab_test": run_ab_test,
    "production_release": release,
}


def _check_reason(reason: str | None) -> None:
    if reason is not None and not reason.strip():
        raise InputError("An override needs a reason, which goes in the ledger.")


def start(workspace: Workspace, name: str, override: str | None = None) -> Entry:
    _check_reason(override)
    basis, excused = clear(workspace, name, None if override else ())
    # Now, so that a mistyped hook is not found at the very last step.
    if hook := workspace.project.rollout().release.hook:
        load_object(hook, workspace.project.folder)
    agent = basis.plan.digests.agent

    def decide(history: History) -> Entry:
        if active := history.active:
            raise ReleaseRefusedError(f"The rollout of {active.candidate} is under way. Finish or abort it first.")
        same = {number for number, each in history.rollouts.items() if each.start.facts["agent"] == agent}
        setbacks = [
            each for each in history.entries if each.rollout in same and each.event in ("failed", "rolled back")
        ]
        if setbacks and not override:
            raise ReleaseRefusedError(
                f"This same agent was stopped before ({setbacks[-1].detail}). Mend it, or give --override and a reason."
            )
        facts = {"agent": agent, "evaluation": basis.name, "excused": excused}
        detail = f"override: {override}" if override else ""
        return Entry(event="started", candidate=basis.plan.candidate, detail=detail, facts=facts)

    return Ledger(workspace.store).append_if(decide)


def awaits_approval(workspace: Workspace, rollout: Rollout) -> bool:
    needed = workspace.project.rollout().require_approval and rollout.stage in MOVES_TRAFFIC
    return needed and not rollout.find("approved", rollout.stage)


def approve(workspace: Workspace, override: str | None = None) -> Entry:
    """Allow the present stage to move traffic, or with `override`, skip that stage."""
    _check_reason(override)

    def decide(history: History) -> Entry:
        rollout = history.require_active()
        if override and rollout.stage != "production_release":
            return rollout.entry("overridden", rollout.stage, override)
        if rollout.paused_by or not awaits_approval(workspace, rollout):
            raise ReleaseRefusedError(f"The rollout is at {rollout.stage}, which is not waiting for an approval.")
        return rollout.entry("approved", rollout.stage, override or "")

    entry = Ledger(workspace.store).append_if(decide)
    if entry.event == "overridden":
        end_split(workspace.store)
    return entry


def abort(workspace: Workspace, reason: str) -> Entry:
    end_split(workspace.store)
    return Ledger(workspace.store).append_if(lambda history: history.require_active().entry("aborted", None, reason))


def _at_stage(history: History, candidate: str, stage: Stage) -> Rollout:
    rollout = history.require_active()
    if (rollout.candidate, rollout.stage) != (candidate, stage):
        raise ReleaseRefusedError(
            f"{candidate} may not enter {stage}: the rollout has {rollout.candidate} at {rollout.stage}."
        )
    if rollout.paused_by:
        raise ReleaseRefusedError(
            f"The rollout is paused at {stage}: {rollout.paused_by.detail.rstrip('.')}. "
            "Abort it, or go past this stage with `eval-pipeline rollout approve --override REASON`."
        )
    return rollout


def _work(workspace: Workspace, ledger: Ledger, rollout: Rollout, stage: Stage) -> Progress:
    basis, _ = clear(workspace, rollout.candidate, rollout.start.facts["excused"])
    if awaits_approval(workspace, rollout):
        return Progress("waiting", "it moves live traffic, so it needs `eval-pipeline rollout approve`")
    if (began := rollout.find("began", stage)) is None:
        facts: dict[str, Any] = (
            {"ab_test": workspace.project.rollout().ab_test.model_dump()} if stage == "ab_test" else {}
        )
        if stage == "production_release":
            facts["live version"] = live_version(workspace)
        began = ledger.append_if(
            lambda history: _at_stage(history, rollout.candidate, stage).entry("began", stage, **facts)
        )
    return _WORK[stage](Attempt(workspace, rollout, basis.plan, began))


def advance(workspace: Workspace, candidate: str, stage: Stage) -> Progress:
    ledger = Ledger(workspace.store)
    rollout = _at_stage(ledger.history(), candidate, stage)
    try:
        progress = _work(workspace, ledger, rollout, stage)
    except PipelineError as refusal:
        end_split(workspace.store)
        if not rollout.entries or rollout.entries[-1].detail != str(refusal):
            ledger.append(rollout.entry("refused", stage, str(refusal)))
        raise
    if progress.status != "waiting":
        # Always written: a version that went live is a fact, even if someone aborted meanwhile.
        ledger.append(rollout.entry(progress.status, stage, progress.detail, **progress.facts))
    now = ledger.history().rollouts[rollout.id]
    if now.stage != "ab_test" or now.paused_by:
        end_split(workspace.store)
    return progress
