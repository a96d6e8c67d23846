"""Whether a candidate's stored verdicts allow it to go any further."""

from collections.abc import Collection
from dataclasses import replace

from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.evaluation.planning import AGENT_FILES, changed_parts, current_digests
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.scorecard import Earlier
from eval_pipeline.gate.vetoes import find_vetoes
from eval_pipeline.rollout.ledger import current_release
from eval_pipeline.rollout.past_failures import failures_of_the_same_agent

FEWEST_CASES, FEWEST_TRIALS = 20, 3


def _basis(stored: list[Evaluation], name: str) -> Evaluation:
    newest = next((each for each in stored if name in (each.plan.candidate, each.plan.label)), None)
    if newest is None:
        raise ReleaseRefusedError(f"{name} has no verdict. Run `eval-pipeline gate --candidate {name}` first.")
    own = [each for each in stored if each.plan.candidate == newest.plan.candidate]
    return next((each for each in own if not each.plan.partial), newest)


def _against_todays_release(basis: Evaluation) -> list[str]:
    if (release := current_release(basis.store)) is None:
        return []
    vetoes = find_vetoes(replace(basis.evidence, release=Earlier.of(release.scorecard, basis.fingerprints)))
    return [*vetoes.certain, *vetoes.possible]


def _objection(workspace: Workspace, basis: Evaluation) -> str | None:
    verdict, project, settings = basis.verdict(), workspace.project, workspace.config.rollout
    if verdict is None:
        return "its evaluation is unfinished. Run `eval-pipeline gate --resume`"
    if not verdict.passed:
        return f"it has not passed the gate: its verdict is {verdict.verdict}"
    if verdict.recorded or verdict.partial:
        return f"its verdict is of {'recorded trials' if verdict.recorded else 'only part of the suite'}"
    if verdict.sampled and not (settings and settings.allow_sampled):
        return "its verdict is sampled. Judge the rest with `eval-pipeline gate --resume`, or set rollout.allow_sampled"
    if basis.invalid_because() or decide(basis.evidence).verdict != "pass":
        return "its stored grades and labels do not bear out its verdict"
    if verdict.misses_thresholds:
        return "it is no worse than its baseline, but it does not clear the thresholds"
    if vetoes := _against_todays_release(basis):
        return f"it was gated before the current release, and may be worse. Run the gate again. {vetoes[0].rstrip('.')}"
    agent = project.agent(basis.plan.variant)
    now = current_digests(workspace.participants, workspace.suite, workspace.participants.identify(agent).digest)
    if changed := changed_parts(verdict.digests, now):
        advice = "Run the gate again"
        if "agent" in changed:
            advice += f" and roll out the new candidate, aborting any rollout of this one. {AGENT_FILES}"
        return f"the {' and '.join(changed)} changed since its verdict. {advice}"
    if verdict.code_graders_only and not (settings and settings.allow_code_graders_only):
        return "its verdict is by code graders only. Add a judge, or set rollout.allow_code_graders_only"
    if workspace.judge_record.status(basis.judged_layers) == "failed":
        return "its judge has since been found no better than chance"
    if agent.adapter == "http" and not agent.version:
        return "an http agent needs `agent.version`, or nothing says what was evaluated"
    return None


def _leans_on_an_unmeasured_judge(workspace: Workspace, basis: Evaluation) -> bool:
    if not basis.judged_layers or workspace.judge_record.status(basis.judged_layers) == "calibrated":
        return False
    return not decide(basis.evidence).judged_by_people


def clear(workspace: Workspace, name: str, excused: Collection[str] | None = ()) -> tuple[Evaluation, list[str]]:
    """The evaluation that clears a candidate, and what it needed an override for.

    `excused` names what has been overridden already; None excuses it all.
    """
    workspace.judge_record.load()
    stored = list(evaluations(workspace.store))
    basis = _basis(stored, name)
    refusal = f"{basis.plan.candidate} may not be released"
    if objection := _objection(workspace, basis):
        raise ReleaseRefusedError(f"{refusal}: {objection}.")
    failures = failures_of_the_same_agent(workspace, stored, basis)
    if later := [each for each in failures if each.plan.id > basis.plan.id]:
        raise ReleaseRefusedError(f"{refusal}: its pass was superseded by the failure of {later[0].name}.")
    doubts = {
        each.name: f"the same agent failed in {each.name}, so its pass may be luck. Mend the agent" for each in failures
    }
    if _leans_on_an_unmeasured_judge(workspace, basis):
        doubts["an unmeasured judge"] = (
            "its judge has not been measured, so nobody knows what it misses. Label transcripts with "
            "`eval-pipeline review`, and where few are bad run `eval-pipeline audit --judge`"
        )
    cases, trials = len(basis.checklists), basis.plan.rules.trials
    if cases < FEWEST_CASES or trials < FEWEST_TRIALS:
        doubts[f"{cases} cases x {trials} trials"] = (
            f"it passed on {cases} x {trials}, "
            f"and a release needs {FEWEST_CASES} cases and {FEWEST_TRIALS} trials. Add more"
        )
    if unexcused := [why for doubt, why in doubts.items() if excused is not None and doubt not in excused]:
        raise ReleaseRefusedError(f"{refusal}: {unexcused[0]}, or start with --override and a reason.")
    return basis, list(doubts)
