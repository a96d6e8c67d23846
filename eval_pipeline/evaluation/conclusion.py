"""Turns an evaluation's grades into its stored verdict."""

import time

from eval_pipeline.evaluation.judge_record import JudgeRecord
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.budgets import turn_latencies
from eval_pipeline.gate.comparison import Comparison, compare_evidence
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.review_queue import ReviewQueue, review_queue
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.gate.verdict import CalibrationStatus, Decision, Spend, Verdict
from eval_pipeline.models.usage import total_usage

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
    notes = [
        plan.judge is None and f"Code graders only: no judge is configured. Expectations left unchecked: {unchecked}.",
        plan.judge and unchecked and f"Expectations that no grader checks: {unchecked}.",
        (calibration == "failed" or not decision.judged_by_people) and _CALIBRATION_NOTES.get(calibration or ""),
        "stand-in" in (plan.agent_model or "")
        and "The agent ran on an offline stand-in, so these figures say nothing about any model's quality.",
        plan.partial and "Partial run: only some cases were selected, so this verdict cannot release.",
        plan.recorded and "These trials were recorded elsewhere, so this verdict cannot release.",
        plan.regraded_from and f"Regraded from the transcripts of {plan.regraded_from}.",
        decision.missing_trials and f"Missing trials: {decision.missing_trials:,} of {decision.trials:,}.",
    ]
    return [note for note in notes if isinstance(note, str)]


def _what_to_review(queue: ReviewQueue) -> str:
    vetoes = f", among them the vetoed {', '.join(queue.vetoes[:5])}{', ...' if queue.vetoes[5:] else ''}"
    return (
        f"People's labels would settle this: about {queue.needed:,} more{vetoes if queue.vetoes else ''}. "
        "Run `eval-pipeline review`, and then repeat this command with --resume."
    )


def decide_now(evaluation: Evaluation, judge: JudgeRecord) -> tuple[Decision, CalibrationStatus | None]:
    """No pass comes of trials that are not of one agent, or of a judge that is no better than chance."""
    decision, plan = decide(evaluation.evidence), evaluation.plan
    calibration = judge.status(evaluation.judged_layers, plan.digests.judge) if plan.judge else None
    if evaluation.invalid_because() or (calibration == "failed" and decision.verdict != "fail"):
        decision.verdict, decision.needs_review = "inconclusive", False
    return decision, calibration


def conclude(evaluation: Evaluation, judge: JudgeRecord) -> Verdict:
    plan, evidence, invalid = evaluation.plan, evaluation.evidence, evaluation.invalid_because()
    decision, calibration = decide_now(evaluation, judge)
    queue = review_queue(evidence, decision) if decision.needs_review else None
    notes = [invalid, queue and _what_to_review(queue), *(note.text for note in evaluation.notes())]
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
        labels_needed=queue.needed if queue else 0,
        notes=[*filter(None, notes), *_caveats(evaluation, decision, calibration)],
        spend=_spend(evidence),
        latency_p50_s=percentile(latencies, 0.5) if latencies else None,
        latency_p99_s=percentile(latencies, 0.99) if latencies else None,
        report=evaluation.store.locate(evaluation.key(REPORT)),
    )
    evaluation.store.push(evaluation.key("verdicts"), verdict)
    return verdict


def compare(before: Evaluation, after: Evaluation) -> Comparison:
    old, new = before.case_digests, after.case_digests
    shared = {case_id for case_id in old if old[case_id] == new.get(case_id)}
    warnings = []
    if old != new:
        changed = len(old.keys() & new.keys()) - len(shared)
        warnings.append(
            f"The two ran different suites: {len(new.keys() - old.keys())} cases added, "
            f"{len(old.keys() - new.keys())} removed and {changed} changed. "
            f"Only the {len(shared)} that match are paired."
        )
    for part in ("judge", "thresholds", "index"):
        if getattr(before.plan.digests, part) != getattr(after.plan.digests, part):
            warnings.append(f"The two differ in their {part}, which may explain a change.")
    return compare_evidence((before.name, after.name), before.evidence, after.evidence, shared, warnings)
