"""Turns an evaluation's grades into its stored verdict."""

import time

from eval_pipeline.config.rollout import RolloutConfig
from eval_pipeline.evaluation.judge_record import JudgeRecord
from eval_pipeline.evaluation.stored import Evaluation, evaluations, newest_whole_evaluation
from eval_pipeline.gate.budgets import turn_latencies
from eval_pipeline.gate.comparison import compare
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.review_queue import ReviewQueue, review_queue
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.gate.verdict import CalibrationStatus, Decision, Spend, Verdict
from eval_pipeline.gate.vetoes import cases_in_doubt
from eval_pipeline.models.usage import total_usage
from eval_pipeline.storage.store import Store

REPORT = "report.html"
_CALIBRATION_NOTES = {
    "failed": "The judge has done no better than chance, so it cannot pass a gate. Change it or its rubrics.",
    "never calibrated": "The judge has never been measured, which a release needs: run `eval-pipeline review`.",
    "changed since calibration": "The judge has changed since it was measured: run `eval-pipeline review`.",
    "partly calibrated": (
        "The judge is only partly measured. Label more with `eval-pipeline review`, and where that finds few bad "
        "transcripts, run `eval-pipeline audit --judge`."
    ),
}


def _spend(evidence: Evidence) -> Spend:
    measures = [grades.measures for grades in evidence.grades.values() if grades.measures]
    return Spend(
        agent=total_usage(each.usage for each in measures),
        judge=total_usage(filter(None, (grades.judge_usage for grades in evidence.grades.values()))),
        simulator=total_usage(filter(None, (each.simulator_usage for each in measures))),
    )


def _caveats(evaluation: Evaluation, decision: Decision, calibration: CalibrationStatus | None) -> list[str]:
    plan, unchecked = evaluation.plan, decision.unchecked_expectations
    part = "only some cases were selected" if evaluation.is_of_some_cases else "the trials are not as configured"
    notes = [
        plan.judge is None and f"Code graders only: no judge is configured. Expectations left unchecked: {unchecked}.",
        plan.judge and unchecked and f"Expectations that no grader checks: {unchecked}.",
        (calibration == "failed" or not decision.judged_by_people) and _CALIBRATION_NOTES.get(calibration or ""),
        "stand-in" in (plan.agent_model or "")
        and "The agent ran on an offline stand-in, so these figures say nothing about any model's quality.",
        plan.partial and f"Partial run: {part}, so this verdict cannot release.",
        plan.recorded and "These trials were recorded elsewhere, so this verdict cannot release.",
        plan.regraded_from and f"Regraded from the transcripts of {plan.regraded_from}, as the agent was then.",
        decision.missing_trials and f"Missing trials: {decision.missing_trials:,} of {decision.trials:,}.",
    ]
    return [note for note in notes if isinstance(note, str)]


def _needing_a_run(evaluation: Evaluation) -> list[str]:
    return [case_id for case_id in evaluation.plan.needs_a_run if (case_id, 0) not in evaluation.grades]


def _what_to_run(evaluation: Evaluation, decision: Decision) -> str | None:
    """What a regrade could not do for want of the agent."""
    plan, ids = evaluation.plan, _needing_a_run(evaluation)
    options = f" --variant {plan.variant}" if plan.variant else ""
    resume = f"`eval-pipeline gate --resume --candidate {plan.label}{options}`{' and its filters' * plan.partial}"
    if ids:
        how = "Record them again" if plan.recorded else f"Run just those with {resume}"
        listed = f"{', '.join(ids[:20])}{', ...' if ids[20:] else ''}"
        return f"These cases are new or have other inputs now, and need a run: {listed}. {how}."
    in_doubt = not evaluation.runs_agent and decision.verdict == "inconclusive" and cases_in_doubt(evaluation.evidence)
    return f"Run the further trials with {resume}." if in_doubt else None


def _what_to_review(queue: ReviewQueue) -> str:
    vetoes = f", among them the vetoed {', '.join(queue.vetoes[:5])}{', ...' if queue.vetoes[5:] else ''}"
    return (
        f"People's labels would settle this: about {queue.needed:,} more{vetoes if queue.vetoes else ''}. "
        "Run `eval-pipeline review`, and then repeat this command with --resume."
    )


def decide_now(evaluation: Evaluation, judge: JudgeRecord) -> tuple[Decision, CalibrationStatus | None]:
    """No pass comes of trials that are not of one agent, of a judge no better than chance, or of a case not run."""
    decision, plan = decide(evaluation.evidence), evaluation.plan
    calibration = judge.status(evaluation.judged_layers, plan.digests.judge) if plan.judge else None
    lacking = calibration == "failed" or _needing_a_run(evaluation)
    if evaluation.invalid_because() or (lacking and decision.verdict != "fail"):
        decision.verdict, decision.needs_review = "inconclusive", False
    return decision, calibration


def shown_for_candidate(store: Store, latest: Verdict) -> Verdict:
    """A pass of some cases takes nothing away from what the whole suite showed, and adds nothing to it."""
    whole = newest_whole_evaluation(store, latest.candidate) if latest.partial and latest.passed else None
    return (whole and whole.verdict()) or latest


def conclude(evaluation: Evaluation, judge: JudgeRecord, rollout: RolloutConfig | None = None) -> Verdict:
    plan, evidence, invalid = evaluation.plan, evaluation.evidence, evaluation.invalid_because()
    decision, calibration = decide_now(evaluation, judge)
    queue = review_queue(evidence, decision) if decision.needs_review else None
    notes = [invalid, queue and _what_to_review(queue), _what_to_run(evaluation, decision)]
    notes += [note.text for note in evaluation.notes()]
    scorecard, baseline = evaluation.scorecard, evaluation.compared_with.baseline
    earlier = baseline or evaluation.compared_with.release
    if decision.verdict == "fail" and evidence.baseline and (edited := len(evidence.baseline.edited)):
        notes.append(
            f"Cases whose expectations were edited since the baseline: {edited:,}. If that explains a fall, renew the "
            "baseline with the agent as it was."
        )
    latencies = [seconds for seconds in turn_latencies(evidence) if seconds is not None]
    verdict = Verdict(
        **dict(decision),
        candidate=plan.candidate,
        evaluation=evaluation.name,
        attempt=sum(each.plan.id <= plan.id for each in evaluations(evaluation.store, plan.candidate)),
        decided_at=time.time(),
        digests=plan.digests,
        recorded=plan.recorded,
        partial=plan.partial,
        sampled=bool(evidence.unsampled),
        code_graders_only=not any(check.judge for each in evidence.checklists.values() for check in each.checks),
        calibration=calibration,
        sample_may_release=bool(rollout and rollout.allow_sampled),
        run=evaluation.run,
        labels_needed=queue.needed if queue else 0,
        notes=[*filter(None, notes), *_caveats(evaluation, decision, calibration)],
        spend=_spend(evidence),
        latency_p50_s=percentile(latencies, 0.5) if latencies else None,
        latency_p99_s=percentile(latencies, 0.99) if latencies else None,
        report=evaluation.store.locate(evaluation.key(REPORT)),
        suite_cases=plan.suite_cases,
        needs_a_run=_needing_a_run(evaluation),
        baseline=baseline and baseline.evaluation,
        comparison=earlier and compare(earlier, scorecard),
        scorecard=scorecard,
    )
    evaluation.store.push(evaluation.key("verdicts"), verdict)
    return verdict
