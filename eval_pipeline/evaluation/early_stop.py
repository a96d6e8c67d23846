"""Reaches the verdict of a full run with fewer calls."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from eval_pipeline.evaluation.execution import Execution
from eval_pipeline.evaluation.plan import Note
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.breakage import is_sound
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.sampled_rates import Outlook, RateSample, size_at_next_look
from eval_pipeline.gate.sequential import SuiteTest
from eval_pipeline.gate.statistics import tolerated_failures
from eval_pipeline.grading.grade import Status
from eval_pipeline.transcript import Transcript, TrialKey

_ROUND = 12


def earlier_failures(evaluation: Evaluation) -> list[str]:
    """Not those that only a judge's general opinion failed now and then, which would have to be judged in full."""
    others = (each for each in evaluations(evaluation.store) if each.plan.id < evaluation.plan.id)
    verdict = next(filter(None, (each.verdict() for each in others)), None)
    cards = verdict.scorecard.cases if verdict and verdict.scorecard else {}
    failed = (
        case_id
        for case_id, card in cards.items()
        if "f" in card.binding or card.trials.count("f") > card.trials.count("p")
    )
    return [case_id for case_id in failed if case_id in evaluation.cases]


@dataclass
class _Sample:
    layer: str
    cases: list[str]
    test: SuiteTest
    seen: int = 0
    by_rate: bool = False


class EarlyStop:
    """First a probe for quick failure, then every trial under the free graders, then a sample for the judges."""

    def __init__(self, execution: Execution, suspects: list[str], rng: random.Random) -> None:
        self._execution = execution
        self._evidence = execution.evidence
        self._suspects = suspects
        self._shuffled = rng.sample(execution.case_ids, len(execution.case_ids))
        self._unjudged: dict[str, list[Transcript]] = defaultdict(list)
        self._failures_checked = -1

    def _is_over(self) -> bool:
        execution = self._execution
        if not execution.halted and execution.failures_seen != self._failures_checked:
            self._failures_checked = execution.failures_seen
            if decide(self._evidence).verdict == "fail":
                execution.halt("Stopped early: the gate fails however the remaining trials turn out.")
        return execution.halted

    def _hold(self, transcript: Transcript) -> None:
        if self._execution.judge_checks(transcript.case_id):
            self._unjudged[transcript.case_id].append(transcript)

    def _judge(self, wanted: Iterable[tuple[str, list[str] | None]]) -> None:
        for case_id, layers in wanted:
            for transcript in self._unjudged[case_id]:
                self._execution.judge(transcript, layers)
        self._execution.finish_judging()

    def _has_failed(self, case_id: str) -> bool:
        return Status.FAIL in self._evidence.case_statuses(case_id)

    def _has_failed_by_code(self, case_id: str) -> bool:
        checks = [check for check in self._evidence.checklists[case_id].checks if not check.judge]
        return Status.FAIL in self._evidence.statuses(case_id, checks)

    def _probe(self, order: list[str]) -> None:
        """One trial each of a few cases at a time, for as long as failures keep coming."""
        rank = {case_id: at for at, case_id in enumerate(order)}
        keys = sorted(self._execution.unrun(), key=lambda key: (key[1], rank[key[0]]))
        quiet_rounds, found = 0, 0
        while keys and quiet_rounds < (3 if found > 1 else 2) and not self._is_over():
            batch, keys = keys[:_ROUND], keys[_ROUND:]
            case_ids = list(dict.fromkeys(case_id for case_id, _ in batch))
            self._execution.run_trials(batch, self._hold)
            if self._is_over():
                return
            # A case that has failed for free has no more to tell about the verdict just yet.
            self._judge((case_id, None) for case_id in case_ids if not self._has_failed(case_id))
            failed = {case_id for case_id in case_ids if self._has_failed(case_id)}
            keys = [key for key in keys if key[0] not in failed]
            # A judge fails a good trial now and then, so only a run of its failures is worth following.
            telling = len(failed) > _ROUND // 4 or any(map(self._has_failed_by_code, failed))
            quiet_rounds, found = 0 if telling else quiet_rounds + 1, found + len(failed) * telling

    def _follow_up_sound_cases(self) -> None:
        """One broken case settles the verdict, so each case runs once, and then those that have newly failed."""
        execution, earlier = self._execution, self._evidence.baseline or self._evidence.release
        if not earlier or self._is_over():
            return
        execution.run_trials(self._until_over([key for key in execution.unrun() if not key[1]]), self._hold)
        sound = {case_id for case_id, card in earlier.paired.items() if is_sound(card.binding)}
        slipped = {each for each in execution.case_ids if each in sound and self._has_failed_by_code(each)}
        if slipped and not self._is_over():
            execution.run_trials(self._until_over([key for key in execution.unrun() if key[0] in slipped]), self._hold)
            self._judge((case_id, None) for case_id in slipped if not self._is_over())
            execution.settle_doubts()

    def _until_over(self, keys: list[TrialKey]) -> Iterator[TrialKey]:
        next_look = 0.0
        for key in keys:
            if (started := time.monotonic()) >= next_look:
                if self._is_over():
                    return
                # Deciding takes longer on a large suite, so it is given a tenth of the time at most.
                next_look = started + 10 * (time.monotonic() - started)
            yield key

    def _samples(self) -> Iterator[_Sample]:
        evidence = self._evidence
        for name, layer in evidence.rules.layers.enabled().items():
            table = evidence.layer_statuses(name)
            counted = {case_id for case_id in table if not evidence.checklists[case_id].counts_only_if_failed(name)}
            # Membership must not depend on what the probe's judges found, or the order would not be random.
            pool = [case_id for case_id in self._shuffled if case_id in counted and self._is_sampled(case_id, name)]
            rest = table.keys() - set(pool)
            lost = sum(set(table[case_id]) != {Status.PASS} for case_id in rest)
            tolerated = tolerated_failures(len(counted), max(layer.threshold, layer.pass_k_bar)) - lost
            if pool:
                # A resumed run has the same order, and goes on from where the last one stopped.
                judged = takewhile(lambda case_id: Status.ERROR not in table[case_id], pool)  # noqa: B023
                yield _Sample(name, pool, SuiteTest(len(pool), tolerated), seen=len(list(judged)))

    def _is_sampled(self, case_id: str, layer: str) -> bool:
        checklist = self._evidence.checklists[case_id]
        checks = [check for check in checklist.checks if check.layer == layer]
        by_code = self._evidence.statuses(case_id, [check for check in checks if not check.judge])
        judged = any(check.judge for check in checks) and not any(check.judge and check.veto for check in checks)
        could_break = self._evidence.release and any(check.judge and not check.advisory for check in checks)
        return (
            judged
            and not (could_break or self._evidence.baseline or checklist.known_failure)
            and set(by_code) <= {Status.PASS, Status.NOT_APPLICABLE}
            and not checklist.can_veto
            and case_id not in self._suspects
        )

    def _failed(self, sample: _Sample) -> int:
        table = self._evidence.layer_statuses(sample.layer)
        return sum(set(table[case_id]) != {Status.PASS} for case_id in sample.cases[: sample.seen])

    def _outlook(self, sample: _Sample) -> Outlook | None:
        """Both bars may clear with every judge's failure counted, or else the rate may settle it."""
        sample.by_rate = sample.seen < len(sample.cases) and not sample.test.accepts(sample.seen, self._failed(sample))
        if not sample.by_rate:
            return "clear"
        layer = getattr(self._evidence.rules.layers, sample.layer)
        seen, unseen = sample.cases[: sample.seen], sample.cases[sample.seen :]
        return RateSample(sample.layer, layer, self._evidence, seen, unseen).outlook(sample.test)

    def _undecided(self, samples: list[_Sample]) -> list[_Sample]:
        """Once one layer needs review, another need only be sure not to fail."""
        outlooks = list(map(self._outlook, samples))
        settled = {"clear", "needs review", *(["open"] if "needs review" in outlooks else [])}
        return [sample for sample, outlook in zip(samples, outlooks, strict=True) if outlook not in settled]

    def _judge_more(self, samples: list[_Sample]) -> None:
        """A case goes to all its judges together, so that they share one cached transcript."""
        seen = min(sample.seen for sample in samples)
        look = min(size_at_next_look(seen), *(each.test.next_look(each.seen, self._failed(each)) for each in samples))
        layers: dict[str, list[str]] = defaultdict(list)
        for sample in samples:
            for case_id in sample.cases[sample.seen : look]:
                layers[case_id].append(sample.layer)
            sample.seen = max(sample.seen, min(look, len(sample.cases)))
        self._judge(layers.items())

    def _judge_a_sample(self) -> None:
        ids = self._execution.case_ids
        layers = {case_id: {check.layer for check in self._execution.judge_checks(case_id)} for case_id in ids}
        self._judge((each, [layer for layer in layers[each] if not self._is_sampled(each, layer)]) for each in ids)
        self._execution.settle_doubts()
        samples = list(self._samples())
        while (undecided := self._undecided(samples)) and not self._is_over():
            self._judge_more(undecided)
        unsampled = {sample.layer: rest for sample in samples if (rest := sample.cases[sample.seen :])}
        if unsampled and not self._is_over():
            counts = ", ".join(f"{len(rest)} in {layer}" for layer, rest in unsampled.items())
            text = (
                f"Sampled: cases left unjudged are {counts}. Judging them all would give another verdict under 1% of "
                "the time. To do so, repeat this command with --resume and without --early-stop."
            )
            by_rate = [each.layer for each in samples if each.layer in unsampled and each.by_rate]
            self._execution.evaluation.note(Note(text=text, halted=True, unsampled=unsampled, by_rate_alone=by_rate))

    def run(self) -> None:
        with self._execution.running():
            for transcript in self._execution.recover_stored():
                self._hold(transcript)
            # Safety cases come early because one failure of theirs settles the verdict.
            vetoing = [case_id for case_id in self._shuffled if self._evidence.checklists[case_id].can_veto]
            order = list(dict.fromkeys([*self._suspects, *vetoing[: _ROUND // 2], *self._shuffled]))
            self._probe(order)
            self._follow_up_sound_cases()
            if (keys := self._execution.unrun()) and not self._is_over():
                self._execution.run_trials(self._until_over(keys), self._hold)
            if not self._is_over():
                self._judge_a_sample()
