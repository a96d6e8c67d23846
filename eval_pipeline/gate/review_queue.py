"""What people should label next, and how much of it the verdict needs."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from eval_pipeline.gate.draw import Draw, JudgedTrial
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.judged_rates import JudgedLayer
from eval_pipeline.gate.judged_rule import decided_by_sample
from eval_pipeline.gate.verdict import Decision
from eval_pipeline.gate.vetoes import case_rules
from eval_pipeline.grading.grade import Status
from eval_pipeline.transcript import TrialKey


class ReviewQueue(NamedTuple):
    trials: list[JudgedTrial]
    needed: int
    """How many of them would settle the verdict, if they go as the labels have so far."""
    vetoes: list[str]
    """The cases whose veto waits on a label."""
    after_a_gap: int
    """Labelled transcripts that are not yet in the sample."""


def _behind_vetoes(evidence: Evidence) -> Iterator[TrialKey]:
    """The trials whose unreviewed failure is part of a veto."""
    for case_id, rule in case_rules(evidence):
        if evidence.statuses(case_id, rule.checks).count(Status.FAIL) >= rule.failed_trials:
            for key in ((case_id, trial) for trial in evidence.trials(case_id)):
                failed = [check for check, each in evidence.opinions(key).items() if each.status is Status.FAIL]
                if any(each in rule.checks and each.name not in evidence.reference.labels_of(key) for each in failed):
                    yield key


def _likely_labels(draw: Draw, queue: list[JudgedTrial], layer: str) -> list[bool]:
    """Failures spread evenly through each stratum, at the rate that its sample shows."""
    rates, owed, labels = {}, {True: 0.5, False: 0.5}, []
    for stratum in filter(None, draw.strata):
        counts = draw.counts(stratum, layer)
        rates[stratum[0].passed_every_judge] = counts.bad / max(1, counts.sampled)
    for trial in queue:
        failed, owed[trial.passed_every_judge] = divmod(
            owed[trial.passed_every_judge] + rates[trial.passed_every_judge], 1
        )
        labels.append(not failed)
    return labels


def _labels_to_decide(layer: JudgedLayer, threshold: float, draw: Draw, queue: list[JudgedTrial]) -> int:
    likely = _likely_labels(draw, queue, layer.name)

    def decides(count: int) -> bool:
        given = {trial.subject: {layer.name: passed} for trial, passed in zip(queue[:count], likely, strict=False)}
        strata = [
            [each._replace(by_people=given[each.subject]) if each.subject in given else each for each in stratum]
            for stratum in draw.strata
        ]
        return decided_by_sample(layer.by_labels(Draw(strata)), threshold) is not None

    enough = 1
    while enough < len(queue) and not decides(enough):
        enough *= 2
    return min(len(queue), bisect_left(range(enough), True, enough // 2 + 1, key=decides))


def review_queue(evidence: Evidence, decision: Decision) -> ReviewQueue:
    draw, urgent = Draw.of(evidence), set(_behind_vetoes(evidence))
    queue = draw.queue(urgent)
    if not decision.needs_review:
        return ReviewQueue(queue, 0, [], draw.after_a_gap)
    subjects = {evidence.reference.subject(key) for key in urgent}
    needs = [at for at, each in enumerate(queue, 1) if each.subject in subjects]
    needs += [
        _labels_to_decide(JudgedLayer.of(name, evidence), layer.threshold, draw, queue)
        for name, layer in decision.layers.items()
        if layer.awaits_labels
    ]
    return ReviewQueue(queue, max(needs, default=0), sorted({case_id for case_id, _ in urgent}), draw.after_a_gap)
