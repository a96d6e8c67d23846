"""Stage 5: making a version live, and undoing that."""

from eval_pipeline.common.errors import InfrastructureError, ReleaseRefusedError, describe
from eval_pipeline.common.user_code import load_object
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.scores import scores_between
from eval_pipeline.production.splits import end_split
from eval_pipeline.rollout.ab_test import breach_by_candidate
from eval_pipeline.rollout.ledger import Entry, History, Ledger
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.trials.adapters.agentcore_runtime import Runtime


def record_gate(ledger: Ledger, verdict: Verdict) -> None:
    marks = [name for name in ("partial", "sampled", "recorded") if getattr(verdict, name)]
    detail = ", ".join([verdict.verdict, *marks, f"attempt {verdict.attempt}"])
    facts = {"evaluation": verdict.evaluation, "digests": verdict.digests.model_dump()}
    ledger.append(
        Entry(event="evaluated", stage="pass_k_gate", candidate=verdict.candidate, detail=detail, facts=facts)
    )


def live_version(workspace: Workspace) -> str | None:
    endpoint = workspace.project.rollout().release.endpoint
    return Runtime(workspace.project.agent().target).live_version(endpoint, settled=False) if endpoint else None


def _deploy(workspace: Workspace, candidate: str, version: str | None) -> None:
    project = workspace.project
    settings = project.rollout().release
    if settings.endpoint:
        Runtime(project.agent().target).move(settings.endpoint, str(version), settings.wait_s)
        return
    hook = load_object(str(settings.hook), project.folder)
    try:
        if hook(candidate, version) is False:
            raise ValueError("it returned False")
    except (Exception, SystemExit) as error:
        why = describe(error)
    else:
        return
    # Raised out here, since Dagster would log the unscrubbed cause.
    raise InfrastructureError(f"The deploy hook failed: {why}")


def release(attempt: Attempt) -> Progress:
    plan, test = attempt.plan, attempt.rollout.find("began", "ab_test")
    # Sessions are read well after they end, so some of the A/B test's come in after it has passed.
    if (
        test
        and not attempt.rollout.find("overridden", "ab_test")
        and (breach := breach_by_candidate(attempt.workspace.store, test.at))
    ):
        return breach
    _deploy(attempt.workspace, plan.candidate, plan.agent_version)
    facts = {"evaluation": f"{plan.candidate}/{plan.id}", "version": plan.agent_version}
    return Progress("passed", f"{plan.candidate} is live", facts)


def _undoing(history: History) -> tuple[Entry, str | None, list[Entry]] | None:
    """The entry to undo, the version that was live before it, and the releases that stay."""
    undone = {entry.rollout for entry in history.entries if entry.event == "rolled back"}
    # One that began and then broke may be live all the same, even if a breach stopped its next try.
    for rollout in history.rollouts.values():
        if [each.event for each in rollout.entries if each.stage == "production_release"][-2:] == ["began", "failed"]:
            undone.add(rollout.id)
    begun = [each for each in history.entries if (each.event, each.stage) == ("began", "production_release")]
    current = next((each for each in reversed(begun) if each.rollout not in undone), None)
    if current is None:
        return None
    return (
        current,
        current.facts["live version"],
        [each for each in history.releases if each.rollout != current.rollout],
    )


def roll_back(workspace: Workspace, reason: str) -> Entry:
    ledger = Ledger(workspace.store)
    history = ledger.history()
    if (undoing := _undoing(history)) is None:
        raise ReleaseRefusedError("There is no release to roll back.")
    current, version, earlier = undoing
    if not earlier and version is None:
        raise ReleaseRefusedError(f"{current.candidate} is the first release, so there is none to go back to.")
    version = version or earlier[-1].facts["version"]
    restored = earlier[-1].candidate if earlier and earlier[-1].facts["version"] == version else f"version {version}"
    end_split(workspace.store)
    if active := history.active:
        ledger.append(active.entry("aborted", None, "a release was rolled back"))
    _deploy(workspace, restored, version)
    detail = f"{restored} is live again: {reason}"
    entry = Entry(event="rolled back", candidate=current.candidate, rollout=current.rollout, detail=detail)
    ledger.append(entry)
    return entry


def _happened_at(workspace: Workspace, incident: Incident) -> float:
    """Sessions are read well after they end, so an incident can open after a release and be about the one before."""
    scores = scores_between(workspace.store, incident.first_batch, incident.last_batch)
    times = [
        each.ended_at for each in scores if (each.session_id in incident.examples if incident.examples else each.failed)
    ]
    return percentile(times, 0.5) if times else incident.opened_at - 3600


def calls_for_rollback(workspace: Workspace, incident: Incident) -> bool:
    """Only ever of the release that the incident is about, and only once."""
    settings, history = workspace.config.rollout, Ledger(workspace.store).history()
    undoing = _undoing(history)
    if not settings or not settings.auto_rollback_hours or not undoing or not incident.is_regression:
        return False
    current, version, earlier = undoing
    undone_since = any(entry.event == "rolled back" and entry.at >= current.at for entry in history.entries)
    hours_after = (_happened_at(workspace, incident) - current.at) / 3600
    return not undone_since and bool(earlier or version) and 0 < hours_after <= settings.auto_rollback_hours


def roll_back_for(workspace: Workspace, incident: Incident) -> bool:
    if called_for := calls_for_rollback(workspace, incident):
        roll_back(workspace, f"incident {incident.id}")
    return called_for
