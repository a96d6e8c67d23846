"""Stage 2: the suite as synthetic traffic against the staging endpoint."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from eval_pipeline.config.rollout import Staging
from eval_pipeline.evaluation.stored import Evaluation, with_data
from eval_pipeline.evaluation.unstored_trials import run_and_grade
from eval_pipeline.gate.evidence import Evidence, worst
from eval_pipeline.gate.judged_rates import JudgedLayer
from eval_pipeline.gate.vetoes import Vetoes, find_vetoes
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.agentcore_judges import AgentCoreJudges
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript

_LAYERS = {"tool_selection": "tool_usage", "task_completion": "output_quality"}
_EVALUATORS = ["Builtin.ToolSelectionAccuracy", "Builtin.GoalSuccessRate"]


def _local_outcome(evidence: Evidence, transcript: Transcript, layer: str, by_code_only: bool) -> Status:
    checks = evidence.checklists[transcript.case_id].checks
    own = [check for check in checks if check.layer == layer and not (by_code_only and check.judge)]
    return worst(finding.status for finding in evidence.findings(transcript.key, own))


def _outcomes(
    evidence: Evidence, case: Case, transcript: Transcript, judges: AgentCoreJudges | None, tools: list[str]
) -> dict[str, Status]:
    local = {metric: _local_outcome(evidence, transcript, layer, bool(judges)) for metric, layer in _LAYERS.items()}
    # A right refusal would count as a goal missed, and an unfinished trial has nothing to judge.
    if judges is None or case.expects_refusal or transcript.failure or transcript.error:
        return local
    if not all(turn.calls_observed for turn in transcript.turns):
        return dict.fromkeys(_LAYERS, Status.ERROR)
    marks = judges.judge(transcript, tools, case.expect.assertions)
    return local | {mark.metric: mark.status for mark in marks if mark.status is not Status.NOT_APPLICABLE}


def assess(
    vetoes: Vetoes, outcomes: list[dict[str, Status]], crashed: bool, settings: Staging, false_alarms: float = 0
) -> Progress:
    """It fails on a veto, or on a rate that is too low even if every error was a pass. Other doubts make it wait.

    Waiting means running again, which must not give a second throw to an agent whose crash hid its calls.
    `false_alarms` is how many of the failures in task completion the judge's measured errors account for.
    """
    failures, doubts = [*vetoes.certain, *(vetoes.possible if crashed else [])][:3], vetoes.possible[:1]
    rates = {}
    for metric, least in (
        ("tool_selection", settings.min_tool_selection),
        ("task_completion", settings.min_task_completion),
    ):
        if any(metric not in each for each in outcomes):
            continue
        statuses = [each[metric] for each in outcomes if each[metric] is not Status.NOT_APPLICABLE]
        if not statuses:
            failures.append(f"no case measures {metric}")
            continue
        passes = statuses.count(Status.PASS) + (false_alarms if metric == "task_completion" else 0)
        rates[metric] = passes / len(statuses)
        if (passes + statuses.count(Status.ERROR)) / len(statuses) < least:
            failures.append(f"{metric} is {rates[metric]:.1%}, under {least:.0%}")
        elif rates[metric] < least:
            doubts.append(f"{statuses.count(Status.ERROR)} errors leave {metric} undecided")
    if failures or doubts:
        return Progress("failed" if failures else "waiting", "; ".join(failures or doubts), rates)
    return Progress("passed", ", ".join(f"{metric} {rate:.1%}" for metric, rate in rates.items()), rates)


def validate_staging(attempt: Attempt) -> Progress:
    workspace, judges = attempt.workspace, None
    settings = workspace.project.rollout().staging
    if settings.judged_by == "agentcore":
        only = {"evaluators": _EVALUATORS, "custom_evaluators": {}}
        judges = AgentCoreJudges(workspace.project.production().model_copy(update=only))
    cases = {case.id: with_data(case, workspace.data()) for case in workspace.suite}
    agent = attempt.candidate_at(settings.agent)
    evidence, transcripts = run_and_grade(workspace.participants, agent, [*cases.values()], settings.trials, not judges)
    attempt.candidate_at(settings.agent)
    gated = Evaluation(workspace.store, attempt.plan)
    evidence = replace(evidence, reference=gated.reference({each.key: gated.subject(each) for each in transcripts}))
    counted = [each for each in transcripts if not cases[each.case_id].known_failure]
    with ThreadPoolExecutor(8) as pool:
        outcomes = list(
            pool.map(lambda each: _outcomes(evidence, cases[each.case_id], each, judges, attempt.plan.tools), counted)
        )
    if evidence.leaves_route_open and not judges:
        outcomes = [{"task_completion": each["task_completion"]} for each in outcomes]
    crashed = any(each.failure or each.suspected for each in transcripts)
    false_alarms = 0 if judges else JudgedLayer.of(_LAYERS["task_completion"], evidence).false_alarms(evidence)
    return assess(find_vetoes(evidence), outcomes, crashed, settings, false_alarms)
