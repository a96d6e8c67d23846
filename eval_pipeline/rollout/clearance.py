"""Whether a candidate's stored verdicts allow it to go any further."""

from collections.abc import Collection

from eval_pipeline.errors import ReleaseRefusedError
from eval_pipeline.evaluation.calibration import calibration_status
from eval_pipeline.evaluation.planning import AGENT_FILES, changed_parts, current_digests
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.budgets import DATA_AGE
from eval_pipeline.gate.decision import decide
from eval_pipeline.trials.identity import identify


def _counts_against(evaluation: Evaluation) -> bool:
    """Decided afresh, so that killing a run as it starts to fail hides nothing."""
    decision = decide(evaluation.evidence)
    if decision.verdict != "fail" or evaluation.invalid_because():
        return False
    if evaluation.plan.partial or decision.vetoes:
        return bool(decision.vetoes)
    # A stale index is no fault of the agent's, and refreshing it is the proper cure.
    old_index = evaluation.evidence.data_age_hours or 0
    return any(
        layer.verdict == "fail"
        and not (
            [(each.name, each.limit < old_index) for each in layer.budgets if each.verdict == "fail"]
            == [(DATA_AGE, True)]
            and layer.best_pass_rate in (None, 1)
        )
        for layer in decision.layers.values()
    )


def _basis(stored: list[Evaluation], name: str) -> Evaluation:
    newest = next((each for each in stored if name in (each.plan.candidate, each.plan.label)), None)
    if newest is None:
        raise ReleaseRefusedError(f"{name} has no verdict. Run `eval-pipeline gate --candidate {name}` first.")
    own = [each for each in stored if each.plan.candidate == newest.plan.candidate]
    return next((each for each in own if not each.plan.partial), newest)


def _objection(workspace: Workspace, basis: Evaluation) -> str | None:
    verdict, project, settings = basis.verdict(), workspace.project, workspace.config.rollout
    if verdict is None:
        return "its evaluation is unfinished. Run `eval-pipeline gate --resume`"
    if not verdict.passed:
        return f"it has not passed the gate: its verdict is {verdict.verdict}"
    if verdict.recorded or verdict.partial:
        return f"its verdict is of {'recorded trials' if verdict.recorded else 'only part of the suite'}"
    if verdict.sampled:
        return "its verdict is sampled. Judge the rest with `eval-pipeline gate --resume`"
    if basis.invalid_because() or decide(basis.evidence).verdict != "pass":
        return "its stored grades do not bear out its verdict"
    agent = project.agent(basis.plan.variant)
    now = current_digests(workspace.participants, workspace.suite, identify(agent, project).digest)
    if changed := changed_parts(verdict.digests, now):
        advice = "Run the gate again"
        if "agent" in changed:
            advice += f" and roll out the new candidate, aborting any rollout of this one. {AGENT_FILES}"
        return f"the {' and '.join(changed)} changed since its verdict. {advice}"
    if verdict.code_graders_only and not (settings and settings.allow_code_graders_only):
        return "its verdict is by code graders only. Add a judge, or set rollout.allow_code_graders_only"
    if calibration_status(project, workspace.store) == "failed":
        return "its judge has since failed calibration"
    if agent.adapter == "http" and not agent.version:
        return "an http agent needs `agent.version`, or nothing says what was evaluated"
    return None


def clear(workspace: Workspace, name: str, excused: Collection[str] | None = ()) -> tuple[Evaluation, list[str]]:
    """The evaluation that clears a candidate, and the earlier failures that it needed excusing.

    `excused` names those already overridden; None excuses them all.
    """
    stored = list(evaluations(workspace.store))
    basis = _basis(stored, name)
    refusal = f"{basis.plan.candidate} may not be released"
    if objection := _objection(workspace, basis):
        raise ReleaseRefusedError(f"{refusal}: {objection}.")
    # By digests and not by name, so that a new label is no fresh start.
    alike = [each for each in stored if not changed_parts(each.plan.digests, basis.plan.digests)]
    failures = [each for each in alike if each is not basis and _counts_against(each)]
    if later := [each for each in failures if each.plan.id > basis.plan.id]:
        raise ReleaseRefusedError(f"{refusal}: its pass was superseded by the failure of {later[0].name}.")
    names = [each.name for each in failures]
    if unexcused := [each for each in names if excused is not None and each not in excused]:
        raise ReleaseRefusedError(
            f"{refusal}: the same agent, suite and thresholds failed in {unexcused[0]}, so its pass may be luck. "
            "Mend the agent, or start with --override and a reason."
        )
    return basis, names
