"""Takes people's labels for one evaluation, from the page or from a sheet."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.conclusion import decide_now
from eval_pipeline.evaluation.judge_record import JudgeRecord, measure
from eval_pipeline.evaluation.labels import GivenLabels
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.review_queue import ReviewQueue, review_queue
from eval_pipeline.gate.verdict import Decision
from eval_pipeline.grading.briefing import briefing_for_judge
from eval_pipeline.grading.grade import Check, Finding
from eval_pipeline.storage import keys
from eval_pipeline.transcript import Transcript, TrialKey


class Labelling:
    def __init__(self, evaluation: Evaluation, record: JudgeRecord) -> None:
        record.load()
        self.evaluation, self.record = evaluation, record
        self._has_given = False
        self._opinions_of = evaluation.evidence.opinions
        self._append = evaluation.store.journal(keys.LABELS)

    @cached_property
    def trials(self) -> dict[str, TrialKey]:
        """One for each subject on which a judge gave an opinion."""
        return {subject: key for key, subject in self.evaluation.subjects.items() if self._opinions_of(key)}

    def opinions(self, subject: str) -> dict[Check, Finding]:
        if subject not in self.trials:
            raise InputError(f"{self.evaluation.name} has no such transcript.")
        return self._opinions_of(self.trials[subject])

    def transcripts(self, subjects: Collection[str]) -> dict[str, Transcript]:
        wanted = {self.trials[subject]: subject for subject in subjects}
        found = (each for each in self.evaluation.transcripts() if each.key in wanted)
        return {wanted[each.key]: self.evaluation.briefings.for_showing(each) for each in found}

    def briefing(self, transcript: Transcript) -> dict[str, Any]:
        """What the agent had, as its judges were shown it."""
        case = self.evaluation.cases[transcript.case_id]
        return briefing_for_judge(case.model_copy(update={"context": case.context | transcript.context}), transcript)

    def give(self, subject: str, answers: Mapping[Check, bool | None], by: str, note: str = "") -> None:
        evaluation, self._has_given = self.evaluation, True
        self._append(
            GivenLabels(
                subject=subject,
                answers={evaluation.question(check): passed for check, passed in answers.items()},
                case_id=self.trials[subject][0],
                evaluation=evaluation.name,
                by=by,
                note=note,
            )
        )

    def measure_the_judge(self) -> None:
        """Brings its record up to date with every label on this evaluation's transcripts."""
        self.evaluation.reload_labels()
        self.record.add(measure(self.evaluation))

    def standing(self) -> tuple[Decision, ReviewQueue]:
        """With every label so far, including other people's."""
        if self._has_given:
            self.measure_the_judge()
        else:
            self.evaluation.reload_labels()
        decision, _ = decide_now(self.evaluation, self.record)
        return decision, review_queue(self.evaluation.evidence, decision)
