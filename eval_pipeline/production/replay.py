"""Runs an incident's cases again, to see which of them show the fault."""

from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.unstored_trials import run_and_grade
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.evidence import worst
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.mining import Mined
from eval_pipeline.review.approval import approve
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


def replay_incident(workspace: Workspace, incident: Incident) -> dict[str, Replay]:
    config, drafts = workspace.project.production(), Drafts(workspace.store)
    mined = workspace.store.get(f"production/mined/{incident.id}.json", Mined)
    waiting = [draft for draft in drafts.pending() if draft.id in mined.case_ids]
    if not waiting or config.replay_agent is None:
        return {}
    cases = [with_data(Case.model_validate(draft.case), workspace.data()) for draft in waiting]
    evidence, _ = run_and_grade(workspace.participants, config.replay_agent, cases, workspace.config.trials)
    trials: dict[str, list[list[Finding]]] = {}
    for case in cases:
        checks = evidence.checklists[case.id].checks
        own = [check for check in checks if check.grader in case.named_graders or (check.judge and not check.advisory)]
        trials[case.id] = [evidence.findings((case.id, trial), own) for trial in evidence.trials(case.id)]
    replays = {case_id: _summarize(found) for case_id, found in trials.items()}
    for draft in waiting:
        drafts.record_replay(draft.id, replays[draft.id])
        if config.auto_approve and replays[draft.id].result == "reproduced":
            approve(workspace, draft)
    return replays
