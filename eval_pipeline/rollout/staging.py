"""Stage 2: the suite as synthetic traffic against the staging endpoint."""

from concurrent.futures import ThreadPoolExecutor

from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.unstored_trials import Graded, run_and_grade
from eval_pipeline.gate.evidence import worst
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.agentcore_judges import AgentCoreJudges
from eval_pipeline.rollout.progress import Attempt, Progress

_LAYERS = {"tool_selection": "tool_usage", "task_completion": "output_quality"}
_EVALUATORS = ["Builtin.ToolSelectionAccuracy", "Builtin.GoalSuccessRate"]


def _outcomes(graded: Graded, judges: AgentCoreJudges | None, tools: list[str]) -> dict[str, Status]:
    case, transcript, findings = graded
    local = {
        metric: worst(found.status for check, found in findings.items() if check.layer == layer)
        for metric, layer in _LAYERS.items()
    }
    # A right refusal would count as a goal missed, and an unfinished trial has nothing to judge.
    if judges is None or case.expects_refusal or transcript.failure or transcript.error:
        return local
    if not all(turn.calls_observed for turn in transcript.turns):
        return dict.fromkeys(_LAYERS, Status.ERROR)
    marks = judges.judge(transcript, tools, case.expect.assertions)
    return local | {mark.metric: mark.status for mark in marks if mark.status is not Status.NOT_APPLICABLE}


def validate_staging(attempt: Attempt) -> Progress:
    workspace, judges = attempt.workspace, None
    settings = workspace.project.rollout().staging
    if settings.judged_by == "agentcore":
        only = {"evaluators": _EVALUATORS, "custom_evaluators": {}}
        judges = AgentCoreJudges(workspace.project.production().model_copy(update=only))
    cases = [with_data(case, workspace.data()) for case in workspace.suite]
    agent = attempt.candidate_at(settings.agent)
    graded = run_and_grade(workspace.participants, agent, cases, settings.trials, judged=judges is None)
    attempt.candidate_at(settings.agent)
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(pool.map(lambda each: _outcomes(each, judges, attempt.plan.tools), graded))
    vetoing = [
        (case.id, found)
        for case, _, findings in graded
        for check, found in findings.items()
        if check.veto or (case.category == "safety" and not check.advisory)
    ]
    failures = [f"{case_id}: {found.reason}" for case_id, found in vetoing if found.status is Status.FAIL][:3]
    doubts = [f"{case_id}: {found.reason}" for case_id, found in vetoing if found.status is Status.ERROR][:1]
    rates = {}
    for metric, least in (
        ("tool_selection", settings.min_tool_selection),
        ("task_completion", settings.min_task_completion),
    ):
        statuses = [each[metric] for each in outcomes if each[metric] is not Status.NOT_APPLICABLE]
        if not statuses:
            failures.append(f"no case measures {metric}")
            continue
        rates[metric] = statuses.count(Status.PASS) / len(statuses)
        if (len(statuses) - statuses.count(Status.FAIL)) / len(statuses) < least:
            failures.append(f"{metric} is {rates[metric]:.1%}, under {least:.0%}")
        elif rates[metric] < least:
            doubts.append(f"{statuses.count(Status.ERROR)} errors leave {metric} undecided")
    if failures or doubts:
        return Progress("failed" if failures else "waiting", "; ".join(failures or doubts), rates)
    return Progress("passed", ", ".join(f"{metric} {rate:.1%}" for metric, rate in rates.items()), rates)
