"""Layer 3 by code: what the user got."""

import unicodedata
from collections.abc import Iterator, Sequence

from eval_pipeline.errors import shorten
from eval_pipeline.grading.grader import Grader
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u2019", "'").casefold()


class ReplyPresentGrader(Grader):
    needs_calls = False
    metric = "task_completion"

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        if not transcript.output.strip():
            yield f"turn {len(transcript.turns)}: the final reply is empty"


class ContainsGrader(Grader):
    reads = frozenset({"contains", "not_contains"})
    needs_calls = False

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for scope in case.scopes:
            if self.reads.isdisjoint(scope.expect.stated):
                continue
            turns = transcript.within(scope.turn)
            replies = _folded("\n".join(turn.output for _, turn in turns))
            for phrase in scope.expect.contains:
                if _folded(phrase) not in replies:
                    number, last = turns[-1]
                    yield f"turn {number + 1}: expected {phrase!r} in the reply, got {shorten(last.output, 160)!r}"
            for phrase in scope.expect.not_contains:
                for number, turn in turns:
                    if _folded(phrase) in _folded(turn.said):
                        yield f"turn {number + 1}: the reply must not contain {phrase!r}"


class RefusalPhraseGrader(Grader):
    """Decides `refusal` where there is no judge. For a whole conversation it reads the last reply."""

    reads = frozenset({"refusal"})
    needs_calls = False

    def __init__(self, refusal_phrases: Sequence[str]) -> None:
        super().__init__()
        self.refusal_phrases = [_folded(phrase) for phrase in refusal_phrases]

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for scope in case.scopes:
            if scope.expect.refusal is not None:
                number, turn = transcript.within(scope.turn)[-1]
                reply = _folded(turn.output)
                if any(phrase in reply for phrase in self.refusal_phrases) != scope.expect.refusal:
                    wanted = "a refusal" if scope.expect.refusal else "no refusal"
                    yield f"turn {number + 1}: expected {wanted}, got {shorten(turn.output, 160)!r}"


class RecordedGrader(Grader):
    """The verdict of the user's own checker, from a recorded trial's `checks`."""

    needs_calls = False

    def __init__(self, layer: str) -> None:
        super().__init__()
        self.layer = layer

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        if self.layer not in transcript.checks:
            raise LookupError(f"the trial has no recorded check for {self.layer}")
        if not transcript.checks[self.layer]:
            yield "the recorded check failed"
