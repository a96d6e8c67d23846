"""Reaches the verdict of a full run with fewer calls."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from eval_pipeline.evaluation.execution import Execution
from eval_pipeline.evaluation.plan import Note
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.sequential import WRONG_PASS_CHANCE, SuiteTest
from eval_pipeline.gate.statistics import tolerated_failures
from eval_pipeline.grading.grade import Status
from eval_pipeline.transcript import Transcript, TrialKey

_ROUND = 12


def earlier_failures(evaluation: Evaluation) -> list[str]:
    others = (each for each in evaluations(evaluation.store) if each.name != evaluation.name)
    verdict = next(filter(None, (each.verdict() for each in others)), None)
    return [case_id for case_id in verdict.failing_cases if case_id in evaluation.cases] if verdict else []


@dataclass
class _Sample:
    layer: str
    cases: list[str]
    test: SuiteTest
    seen: int = 0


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
            quiet_rounds, found = 0 if failed else quiet_rounds + 1, found + len(failed)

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
                yield _Sample(name, pool, SuiteTest(len(pool), tolerated))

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

    def _judge_a_sample(self) -> None:
        ids = self._execution.case_ids
        layers = {case_id: {check.layer for check in self._execution.judge_checks(case_id)} for case_id in ids}
        self._judge((each, [layer for layer in layers[each] if not self._is_sampled(each, layer)]) for each in ids)
        self._execution.settle_doubts()
        samples = undecided = list(self._samples())
        while undecided and not self._is_over():
            wanted: list[tuple[str, list[str] | None]] = []
            for sample in undecided:
                look = sample.test.next_look(sample.seen, self._failed(sample))
                # In steps, so that a layer which is failing stops early too.
                look = min(look, sample.seen + max(2 * _ROUND, sample.seen // 2))
                wanted += [(case_id, [sample.layer]) for case_id in sample.cases[sample.seen : look]]
                sample.seen = look
            self._judge(wanted)
            undecided = [
                sample
                for sample in undecided
                if sample.seen < len(sample.cases) and not sample.test.accepts(sample.seen, self._failed(sample))
            ]
        unsampled = {sample.layer: rest for sample in samples if (rest := sample.cases[sample.seen :])}
        if unsampled and not self._is_over():
            counts = ", ".join(f"{len(rest)} in {layer}" for layer, rest in unsampled.items())
            text = (
                f"Sampled: cases left unjudged are {counts}. A failing layer passes this way at most "
                f"{WRONG_PASS_CHANCE:.1%} of the time. To release, judge the rest with --resume."
            )
            self._execution.evaluation.note(Note(text=text, halted=True, unsampled=unsampled))

    def run(self) -> None:
        with self._execution.running():
            for transcript in self._execution.recover_stored():
                self._hold(transcript)
            # Safety cases come early because one failure of theirs settles the verdict.
            vetoing = [case_id for case_id in self._shuffled if self._evidence.checklists[case_id].can_veto]
            order = list(dict.fromkeys([*self._suspects, *vetoing[: _ROUND // 2], *self._shuffled]))
            self._probe(order)
            if (keys := self._execution.unrun()) and not self._is_over():
                self._execution.run_trials(self._until_over(keys), self._hold)
            if not self._is_over():
                self._judge_a_sample()
