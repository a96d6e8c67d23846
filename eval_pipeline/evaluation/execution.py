"""Runs and grades the trials that an evaluation still lacks."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property

from eval_pipeline.common.garbage_collection import collecting_rarely
from eval_pipeline.evaluation.judge_queue import JudgeQueue
from eval_pipeline.evaluation.judgments import earlier_judgments, keep_judgments
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.evaluation.plan import Note
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.breakage import ROUND
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.vetoes import cases_in_doubt
from eval_pipeline.grading.grade import Check, Status, TrialGrades, merge_grades
from eval_pipeline.models.budget import Budget
from eval_pipeline.transcript import Transcript, TrialKey
from eval_pipeline.trials.runner import Job, TrialRunner

_ERRORS_IN_A_ROW = 50


@dataclass(frozen=True)
class Shard:
    number: int = 0
    of: int = 1

    def claim(self, evaluation: Evaluation) -> AbstractContextManager[object]:
        """A second run that resumes the same work waits here, and then finds it done."""
        return evaluation.store.lock(evaluation.key(f"shard-{self.number}"))


class Progress:
    """Hears of the trials as they finish."""

    def add(self, trials: int) -> None: ...

    def advance(self, failed: bool) -> None: ...


class Execution:
    def __init__(self, participants: Participants, evaluation: Evaluation, shard: Shard) -> None:
        self.evaluation = evaluation
        self.case_ids = list(evaluation.cases)[shard.number :: shard.of]
        self.grades = evaluation.read_grades()
        self._subjects: dict[TrialKey, str] = {}
        self.evidence = evaluation.evidence_from(self.grades, self._subjects)
        """Live: it sees each grade as it is recorded."""
        self.failures_seen = 0
        self.halted = False
        self.progress = Progress()
        self._runs_trials = False
        self._participants, self._shard = participants, shard
        self._lock = threading.RLock()
        self._errors_in_a_row: Counter[str] = Counter()
        self._store_transcript = evaluation.store.journal(evaluation.key("trials"))
        self._store_grades = evaluation.store.journal(evaluation.key("grades"))
        limit = participants.project.config.budget_usd
        self.budget = Budget(limit and limit / shard.of)
        judges = max(1, participants.judge_concurrency // shard.of)
        self._judges = JudgeQueue(
            participants.graders,
            judges,
            self.budget,
            self._may_spend,
            self._record_judgment,
            earlier_judgments(evaluation),
        )
        participants.graders.include_named_by(evaluation.cases.values())

    def halt(self, reason: str) -> None:
        with self._lock:
            if not self.halted:
                self.halted = True
                self.evaluation.note(Note(text=reason, halted=True))

    def _may_spend(self) -> bool:
        if self.halted:
            return False
        if self.budget.admit():
            return True
        self.halt(f"Stopped at the budget of ${self._participants.project.config.budget_usd:g}. Go on with --resume.")
        return False

    def _watch_for_outage(self, part: str, error: str | None) -> None:
        self._errors_in_a_row[part] = self._errors_in_a_row[part] + 1 if error else 0
        if self._errors_in_a_row[part] >= _ERRORS_IN_A_ROW:
            self.halt(f"Stopped after {_ERRORS_IN_A_ROW} {part} errors in a row ({error}). Go on with --resume.")

    def _record(self, record: TrialGrades) -> None:
        self._store_grades(record)
        with self._lock:
            merge_grades(self.grades, record)
            self.failures_seen += any(finding.status is Status.FAIL for finding in record.findings.values())

    def _record_judgment(self, record: TrialGrades) -> None:
        self._record(record)
        [finding] = record.findings.values()
        if record.judge_usage:
            self._watch_for_outage("judge", finding.reason if finding.status is Status.ERROR else None)

    def _grade_by_code(self, transcript: Transcript) -> None:
        case = self.evaluation.cases[transcript.case_id]
        self._record(
            self._participants.graders.grade_by_code(self.evidence.checklists[case.id].checks, case, transcript)
        )

    def judge_checks(self, case_id: str) -> list[Check]:
        return [check for check in self.evidence.checklists[case_id].checks if check.judge]

    def judge(self, transcript: Transcript, layers: Collection[str] | None = None) -> None:
        """Queue the judgments that the transcript still lacks."""
        grades = self.grades[transcript.key]
        if not transcript.error and grades.session_id == transcript.session_id:
            if self.evidence.reference.labels or self.evidence.reference.measured:
                self._subjects[transcript.key] = self.evaluation.subject(transcript)
            checks = [
                check
                for check in self.judge_checks(transcript.case_id)
                if grades.awaits(check) and (layers is None or check.layer in layers)
            ]
            self._judges.submit(self.evaluation.cases[transcript.case_id], transcript, checks)

    def finish_judging(self) -> None:
        self._judges.drain()

    def recover_stored(self) -> Iterator[Transcript]:
        """Give each stored transcript its code grades if it has none, and yield it."""
        mine = set(self.case_ids)
        for transcript in self.evaluation.true_transcripts():
            if transcript.case_id in mine:
                held = self.grades.get(transcript.key)
                if held is None or held.session_id != transcript.session_id:
                    self._grade_by_code(transcript)
                else:
                    case = self.evaluation.cases[transcript.case_id]
                    self._judges.remember(case, transcript, self.judge_checks(case.id), held)
                    checks = self.evidence.checklists[transcript.case_id].checks
                    if held.settled and any(held.awaits(check) for check in checks if not check.judge):
                        self._grade_by_code(transcript)
                yield transcript

    def unrun(self) -> list[TrialKey]:
        """Every case's first trial comes before any second one, so that a broken case shows early."""
        if not self.evaluation.runs_agent:
            return []
        every = ((case_id, trial) for case_id in self.case_ids for trial in self.evidence.trials(case_id))
        keys = sorted(every, key=lambda key: key[1])
        return [key for key in keys if not ((held := self.grades.get(key)) and held.settled)]

    @cached_property
    def _runner(self) -> TrialRunner:
        agent = self._participants.project.agent(self.evaluation.plan.variant)
        return self._participants.runner(agent, list(self.evaluation.cases.values()), self._shard.of)

    def run_trials(self, keys: Iterable[TrialKey], then: Callable[[Transcript], None]) -> None:
        def jobs() -> Iterator[Job]:
            for case_id, trial in keys:
                if not self._may_spend():
                    return
                yield self.evaluation.cases[case_id], trial

        def keep(transcript: Transcript) -> float:
            """Returns what it cost."""
            self._participants.graders.mark_failed_calls(transcript)
            self.evaluation.states.keep(transcript)
            self._store_transcript(self.evaluation.briefings.set_apart(transcript))
            self._grade_by_code(transcript)
            usages = [*(turn.usage for turn in transcript.turns), transcript.simulator_usage]
            return sum(usage.cost_usd or 0 for usage in usages if usage)

        def finished(transcript: Transcript) -> None:
            self.budget.settle(keep(transcript))
            self._watch_for_outage("agent", transcript.error)
            then(transcript)
            self.progress.advance(failed=bool(self.grades[transcript.key].failures))

        self._runner.run(jobs(), finished, lambda transcript: self.budget.charge(keep(transcript)))

    def settle_doubts(self) -> None:
        """Run further trials of the sound cases that may have broken, unless the gate fails whatever they show."""
        evidence = self.evidence
        if not self.evaluation.runs_agent or self._shard.of > 1 or not (evidence.baseline or evidence.release):
            return
        self.finish_judging()
        while (doubtful := cases_in_doubt(evidence)) and not self.halted and decide(evidence).verdict != "fail":
            if not self._runs_trials:
                self._confirm_agent()
            counts = {case_id: len(evidence.trials(case_id)) for case_id in doubtful}
            keys = [(case_id, count + more) for more in range(ROUND) for case_id, count in counts.items()]
            self.progress.add(len(keys))
            self.run_trials(keys, self.judge)
            self.finish_judging()

    def _confirm_agent(self) -> None:
        plan, participants, self._runs_trials = self.evaluation.plan, self._participants, True
        if participants.identify(participants.project.agent(plan.variant)).digest != plan.digests.agent:
            self.evaluation.invalidate("The agent changed while its trials ran, so they are not of one version.")
            self.halt("Run the gate again.")

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            if self.unrun():
                self._confirm_agent()
            with collecting_rarely():
                yield
                self._participants.dismiss_agents()
                self.finish_judging()
            if self._runs_trials:
                self._confirm_agent()
            if reused := self._judges.reused:
                self.evaluation.note(
                    Note(text=f"Judgments reused, since nothing that they rest on changed: {reused:,}.")
                )
        finally:
            self._participants.dismiss_agents()
            self._judges.close()
            keep_judgments(self.evaluation, self._judges.answers)
            # The queue's callbacks make a cycle, which would keep these in memory beside the stored ones.
            self.grades.clear()
            self.evaluation.reload()

    def run_in_full(self) -> None:
        with self.running():
            for transcript in self.recover_stored():
                self.judge(transcript)
            if keys := self.unrun():
                self.run_trials(keys, self.judge)
            self.settle_doubts()


def settle_doubts_of_all_shards(participants: Participants, evaluation: Evaluation, spent_usd: float) -> None:
    """No one shard can, since which cases are in doubt depends on them all."""
    evaluation.reload()
    if cases_in_doubt(evaluation.evidence) and not any(note.halted for note in evaluation.notes()):
        with Shard().claim(evaluation):
            execution = Execution(participants, evaluation, Shard())
            execution.budget.charge(spent_usd)
            with execution.running():
                execution.settle_doubts()


def grade_remaining(participants: Participants, evaluation: Evaluation, layer: str) -> None:
    """Grade what `trials` stored and did not get to in this layer, unless it stopped on purpose."""
    evidence = evaluation.evidence
    lacking = any(
        key not in evidence.grades or check.name not in evidence.grades[key].findings
        for key in evidence.trial_keys()
        for check in evidence.checklists[key[0]].checks
        if check.layer == layer
    )
    if lacking and not any(note.halted for note in evaluation.notes()):
        execution = Execution(participants, evaluation, Shard())
        with execution.running():
            for transcript in execution.recover_stored():
                execution.judge(transcript, [layer])
