"""Turns an evaluation's grades into its stored verdict."""

import time

from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.budgets import turn_latencies
from eval_pipeline.gate.comparison import Comparison, compare_evidence
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.gate.verdict import Decision, Spend, Verdict
from eval_pipeline.models.usage import total_usage
from eval_pipeline.suite.loading import case_digest

REPORT = "report.html"
_CALIBRATION_NOTES = {
    "failed": "The judge failed calibration, so it cannot pass a gate.",
    "never calibrated": "The judge has never been calibrated: see `eval-pipeline calibrate`.",
    "changed since calibration": "The judge has changed since it was calibrated.",
}


def _spend(evidence: Evidence) -> Spend:
    measures = [grades.measures for grades in evidence.grades.values() if grades.measures]
    return Spend(
        agent=total_usage(each.usage for each in measures),
        judge=total_usage(filter(None, (grades.judge_usage for grades in evidence.grades.values()))),
        simulator=total_usage(filter(None, (each.simulator_usage for each in measures))),
    )


def _caveats(evaluation: Evaluation, decision: Decision) -> list[str]:
    plan, unchecked = evaluation.plan, decision.unchecked_expectations
    notes = [
        plan.judge is None and f"Code graders only: no judge is configured. Expectations left unchecked: {unchecked}.",
        plan.judge and unchecked and f"Expectations that no grader checks: {unchecked}.",
        _CALIBRATION_NOTES.get(plan.calibration or ""),
        "stand-in" in (plan.agent_model or "")
        and "The agent ran on an offline stand-in, so these figures say nothing about any model's quality.",
        plan.partial and "Partial run: only some cases were selected, so this verdict cannot release.",
        plan.recorded and "These trials were recorded elsewhere, so this verdict cannot release.",
        plan.regraded_from and f"Regraded from the transcripts of {plan.regraded_from}.",
        decision.missing_trials and f"Missing trials: {decision.missing_trials:,} of {decision.trials:,}.",
    ]
    return [note for note in notes if isinstance(note, str)]


def conclude(evaluation: Evaluation) -> Verdict:
    plan, evidence = evaluation.plan, evaluation.evidence
    decision = decide(evidence)
    invalid = evaluation.invalid_because()
    if invalid or (plan.calibration == "failed" and decision.verdict == "pass"):
        decision.verdict = "inconclusive"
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
        calibration=plan.calibration,
        notes=[*filter(None, [invalid]), *(note.text for note in evaluation.notes()), *_caveats(evaluation, decision)],
        spend=_spend(evidence),
        latency_p50_s=percentile(latencies, 0.5) if latencies else None,
        latency_p99_s=percentile(latencies, 0.99) if latencies else None,
        report=evaluation.store.locate(evaluation.key(REPORT)),
    )
    evaluation.store.push(evaluation.key("verdicts"), verdict)
    return verdict


def compare(before: Evaluation, after: Evaluation) -> Comparison:
    old, new = ({case.id: case_digest(case) for case in side.written_cases} for side in (before, after))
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
