"""Judges transcripts in the background, while trials are still running."""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from eval_pipeline.grading.conversation import Written, already, conversation, is_long
from eval_pipeline.grading.grade import Check, Finding, Status, TrialGrades
from eval_pipeline.grading.grader_set import GraderSet
from eval_pipeline.grading.prompts import among_judges
from eval_pipeline.models.budget import Budget
from eval_pipeline.models.meter import Meter, Urgency
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript

_Question = str
"""As `GraderSet.question` names it."""


@dataclass(eq=False)
class _Asking:
    question: _Question
    check: Check
    case: Case
    transcript: Transcript
    text: str = ""
    followers: Sequence[_Asking] = ()
    """They read the transcript from the provider's cache, where it is only once this one has been answered."""
    follows: bool = False


class JudgeQueue:
    """No question is asked twice: identical transcripts share a finding, and an earlier evaluation's is reused."""

    def __init__(
        self,
        graders: GraderSet,
        concurrency: int,
        budget: Budget,
        may_spend: Callable[[], bool],
        record: Callable[[TrialGrades], None],
        earlier: Mapping[_Question, Finding] | None = None,
    ) -> None:
        self._graders, self._budget, self._may_spend, self._record = graders, budget, may_spend, record
        self._pool = ThreadPoolExecutor(concurrency)
        self._ready: deque[_Asking] = deque()
        # Bounds memory, by making a fast agent wait for the judges.
        self._backlog = 4 * concurrency
        self._changed = threading.Condition()
        self._earlier = earlier or {}
        self._answers: dict[_Question, Finding] = {}
        self.reused = 0
        self._asking: dict[_Question, list[tuple[Transcript, str]]] = {}
        self._meters: set[Meter] = set()
        self._unfinished = 0
        self._broke: BaseException | None = None

    def _give(self, transcript: Transcript, name: str, finding: Finding, usage: Usage | None = None) -> None:
        self._record(
            TrialGrades(
                case_id=transcript.case_id,
                trial=transcript.trial,
                session_id=transcript.session_id,
                findings={name: finding},
                judge_usage=usage,
            )
        )

    def _judge(self, asking: _Asking) -> None:
        among, urgency = (2, Urgency.CACHED) if asking.follows else (1 + len(asking.followers), Urgency.JUDGE)
        if not self._may_spend():
            return
        written = Written(asking.transcript.turns, asking.text)
        with Meter(urgency=urgency).active() as meter, among_judges(among), already(written):
            self._meters.add(meter)
            finding = self._graders.run(asking.check, asking.case, asking.transcript)
            self._meters.discard(meter)
        usage: Usage | None = total_usage(meter.calls)
        self._budget.settle(sum(call.cost_usd or 0 for call in meter.calls))
        with self._changed:
            alike = self._asking.pop(asking.question)
            if finding.status is not Status.ERROR:
                self._answers[asking.question] = finding
        for transcript, name in alike:
            self._give(transcript, name, finding, usage)
            usage = None

    def _work(self) -> None:
        try:
            self._judge(asking := self._ready.popleft())
            # Ahead of the backlog, or their cache entry could expire.
            for each in asking.followers:
                self._ready.appendleft(replace(each, follows=True))
                self._pool.submit(self._work)
        except BaseException as error:
            self._broke = self._broke or error
        with self._changed:
            self._unfinished -= 1
            if self._unfinished and not self._broke:
                # One place came free, so waking every waiting trial would be wasted.
                self._changed.notify()
            else:
                self._changed.notify_all()

    @property
    def answers(self) -> dict[_Question, Finding]:
        with self._changed:
            return dict(self._answers)

    def remember(self, case: Case, transcript: Transcript, checks: list[Check], grades: TrialGrades) -> None:
        """A judge's check of a trial that did not finish was settled by code, and says nothing of another trial."""
        if not (transcript.failure or transcript.error) and (judged := [c for c in checks if not grades.awaits(c)]):
            content = transcript.content_digest()
            self._answers |= {self._graders.question(c, case, content): grades.findings[c.name] for c in judged}

    def submit(self, case: Case, transcript: Transcript, checks: list[Check]) -> None:
        content, new, known = transcript.content_digest() if checks else "", [], []
        questions = {check: self._graders.question(check, case, content) for check in checks}
        with self._changed:
            self._wait(lambda: not checks or self._unfinished < self._backlog)
            for check, question in questions.items():
                if question in self._earlier and question not in self._answers:
                    self._answers[question] = self._earlier[question]
                    self.reused += 1
                if answer := self._answers.get(question):
                    known.append((check.name, answer))
                else:
                    new += [] if question in self._asking else [_Asking(question, check, case, transcript)]
                    self._asking.setdefault(question, []).append((transcript, check.name))
            self._unfinished += len(new)
        text = conversation(transcript) if new else ""
        new = [replace(each, text=text) for each in new]
        sharing = [each for each in new if is_long(text) and self._graders.shares_its_prompt(each.check)]
        for each in new:
            if each not in sharing[1:]:
                self._ready.append(replace(each, followers=sharing[1:] if each in sharing else ()))
                self._pool.submit(self._work)
        for name, answer in known:
            self._give(transcript, name, answer)

    def _wait(self, ready: Callable[[], bool]) -> None:
        self._changed.wait_for(lambda: ready() or self._broke)
        if self._broke:
            raise self._broke

    def drain(self) -> None:
        with self._changed:
            self._wait(lambda: not self._unfinished)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for meter in self._meters.copy():
            meter.abandoned = True
        with self._changed:
            self._broke = self._broke or RuntimeError("the run has ended")
            self._changed.notify_all()
