"""One person's sitting at the review page: what to show next, and what to take back."""

import threading
from collections.abc import Collection
from itertools import islice
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.gate.review_queue import ReviewQueue
from eval_pipeline.gate.verdict import Decision
from eval_pipeline.grading.grade import Status
from eval_pipeline.review.labelling import Labelling
from eval_pipeline.review.questions import question_text
from eval_pipeline.transcript import Transcript

_READ_AHEAD = 200
_SHOWN_OF_A_CASE = ("id", "category", "goal", "turns", "expect")


class Sitting:
    """Answering never waits for the verdict to be decided again, which takes seconds on a large suite."""

    def __init__(self, labelling: Labelling, by: str) -> None:
        self.labelling, self.by = labelling, by
        self._cases = {
            case["id"]: {key: case[key] for key in _SHOWN_OF_A_CASE if key in case}
            for case in labelling.evaluation.suite.cases
        }
        self._answering, self._deciding = threading.Lock(), threading.Lock()
        self._waiting = [each.subject for each in labelling.standing()[1].trials]
        self._answered: list[str] = []
        self._transcripts: dict[str, Transcript] = {}

    def _question(self, subject: str) -> dict[str, Any]:
        """Nothing in it says what the judge thought."""
        if subject not in self._transcripts:
            self._transcripts = self.labelling.transcripts({subject, *islice(self._waiting, _READ_AHEAD)})
        transcript, plan = self._transcripts[subject], self.labelling.evaluation.plan
        return {
            "subject": subject,
            "case": self._cases[transcript.case_id],
            "briefing": self.labelling.briefing(transcript),
            "transcript": {"turns": transcript.turns},
            "questions": [
                {"check": check.name, "name": check.grader, "text": question_text(plan, check)}
                for check in self.labelling.opinions(subject)
            ],
        }

    def next_question(self) -> dict[str, Any] | None:
        with self._answering:
            return self._question(self._waiting[0]) if self._waiting else None

    def answer(self, subject: str, failed: Collection[str], note: str) -> list[dict[str, Any]]:
        """Returns what the judge said, now that it can no longer sway the person."""
        opinions = self.labelling.opinions(subject)
        if unknown := set(failed) - {check.name for check in opinions}:
            raise InputError(f"This transcript is not asked about {min(unknown)}.")
        with self._answering:
            if subject not in self._waiting:
                raise InputError("This transcript has been labelled in another tab. Reload the page.")
            self.labelling.give(subject, {check: check.name not in failed for check in opinions}, self.by, note)
            self._waiting.remove(subject)
            self._answered.append(subject)
        return [
            {
                "name": check.grader,
                "person": check.name not in failed,
                "judge": opinion.status is Status.PASS,
                "reason": opinion.reason,
            }
            for check, opinion in opinions.items()
        ]

    def undo(self) -> None:
        with self._answering:
            if not self._answered:
                raise InputError("There is no label of yours to undo.")
            subject = self._answered[-1]
            self.labelling.give(subject, dict.fromkeys(self.labelling.opinions(subject)), self.by)
            self._waiting.insert(0, self._answered.pop())

    def standing(self) -> tuple[Decision, ReviewQueue]:
        with self._deciding:
            return self.labelling.standing()
