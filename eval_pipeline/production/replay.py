"""Runs an incident's cases again, to see which of them show the fault."""

from collections.abc import Collection

from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.unstored_trials import run_and_grade
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.evidence import worst
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.mining import Mined
from eval_pipeline.review.approval import approve
from eval_pipeline.storage import keys
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Drafts, Replay, Reproduction


def _summarize(trials: list[list[Finding]]) -> Replay:
    statuses = [worst(finding.status for finding in findings) for findings in trials]
    failures, unknown = (
        statuses.count(Status.FAIL),
        len(trials) - statuses.count(Status.FAIL) - statuses.count(Status.PASS),
    )
    # Most trials, since that is what it takes for a regression case to block a release.
    result: Reproduction = "reproduced" if failures * 2 > len(trials) else "flaky" if failures else "not reproduced"
    reasons = [each.reason for findings in trials for each in findings if each.status in (Status.FAIL, Status.ERROR)]
    result = "could not tell" if unknown and result != "reproduced" else result
    return Replay(result=result, failures=failures, trials=len(trials), reason="".join(reasons[:1]))


def replay_drafts(workspace: Workspace, ids: Collection[str]) -> dict[str, Replay]:
    """Those that are waiting, on `production.replay_agent` if there is one."""
    agent, drafts = workspace.project.production().replay_agent, Drafts(workspace.store)
    waiting = [Case.model_validate(draft.case) for draft in drafts.pending() if draft.id in ids]
    if not waiting or agent is None:
        return {}
    # No stub can reach a remote agent's tools.
    cases = [
        with_data(case.model_copy(update={"stubs": {}} if agent.is_remote else {}), workspace.data())
        for case in waiting
    ]
    evidence, _ = run_and_grade(workspace.participants, agent, cases, workspace.config.trials)
    replays = {}
    for case in cases:
        checks = evidence.checklists[case.id].checks
        own = [check for check in checks if check.grader in case.named_graders or (check.judge and not check.advisory)]
        replays[case.id] = _summarize([evidence.findings((case.id, trial), own) for trial in evidence.trials(case.id)])
        drafts.record_replay(case.id, replays[case.id])
    return replays


def replay_incident(workspace: Workspace, incident: Incident) -> dict[str, Replay]:
    replays = replay_drafts(workspace, workspace.store.get(keys.incident_done("mined", incident.id), Mined).case_ids)
    if workspace.project.production().auto_approve:
        for draft in Drafts(workspace.store).named(
            [name for name, each in replays.items() if each.result == "reproduced"]
        ):
            approve(workspace, draft)
    return replays
