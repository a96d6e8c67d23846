"""Stage 5: making a version live, and undoing that."""

from eval_pipeline.errors import InfrastructureError, ReleaseRefusedError, describe
from eval_pipeline.evaluation.conclusion import compare
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.production.incidents import Incident
from eval_pipeline.rollout.ledger import Entry, Ledger
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.rollout.routing import Split, set_split
from eval_pipeline.trials.adapters.agentcore_runtime import Runtime
from eval_pipeline.user_code import load_object


def record_gate(ledger: Ledger, verdict: Verdict) -> None:
    marks = [name for name in ("partial", "sampled", "recorded") if getattr(verdict, name)]
    detail = ", ".join([verdict.verdict, *marks, f"attempt {verdict.attempt}"])
    facts = {"evaluation": verdict.evaluation, "digests": verdict.digests.model_dump()}
    ledger.append(
        Entry(event="evaluated", stage="pass_k_gate", candidate=verdict.candidate, detail=detail, facts=facts)
    )


def compare_with_release(evaluation: Evaluation) -> Comparison | None:
    releases = Ledger(evaluation.store).history().releases
    if not releases or evaluation.plan.recorded:
        return None
    return compare(Evaluation.open(evaluation.store, releases[-1].facts["evaluation"]), evaluation)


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
        raise InfrastructureError(f"The deploy hook failed: {describe(error)}") from None


def release(attempt: Attempt) -> Progress:
    plan = attempt.plan
    _deploy(attempt.workspace, plan.candidate, plan.agent_version)
    facts = {
        "evaluation": f"{plan.candidate}/{plan.id}",
        "version": plan.agent_version,
        "replaced version": attempt.began.facts["live version"],
    }
    return Progress("passed", f"{plan.candidate} is live", facts)


def roll_back(workspace: Workspace, reason: str) -> Entry:
    ledger = Ledger(workspace.store)
    history = ledger.history()
    if not history.releases:
        raise ReleaseRefusedError("There is no release to roll back.")
    *earlier, current = history.releases
    version = current.facts["replaced version"] or (earlier[-1].facts["version"] if earlier else None)
    if not earlier and version is None:
        raise ReleaseRefusedError(f"{current.candidate} is the first release, so there is none to go back to.")
    restored = earlier[-1].candidate if earlier and earlier[-1].facts["version"] == version else f"version {version}"
    set_split(workspace.store, Split())
    if active := history.active:
        ledger.append(active.entry("aborted", None, "the release that it was measured against was rolled back"))
    _deploy(workspace, restored, version)
    detail = f"{restored} is live again: {reason}"
    entry = Entry(event="rolled back", candidate=current.candidate, rollout=current.rollout, detail=detail)
    ledger.append(entry)
    return entry


def roll_back_for(workspace: Workspace, incident: Incident) -> bool:
    """Only ever the release that the incident followed, and only once."""
    settings, history = workspace.config.rollout, Ledger(workspace.store).history()
    if not settings or not history.releases or not incident.is_regression:
        return False
    current = history.releases[-1]
    undone_since = any(entry.event == "rolled back" and entry.at >= current.at for entry in history.entries)
    has_fallback = len(history.releases) > 1 or current.facts["replaced version"]
    if (
        undone_since
        or not has_fallback
        or not 0 < incident.opened_at - current.at <= settings.auto_rollback_hours * 3600
    ):
        return False
    roll_back(workspace, f"incident {incident.id}")
    return True
