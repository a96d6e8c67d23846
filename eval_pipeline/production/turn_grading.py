"""Grades by code whatever is new in a session, on its true text."""

from dataclasses import dataclass

from eval_pipeline.digests import digest
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.scores import BREACH, Mark
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.production.session_states import SessionState
from eval_pipeline.traces.pieces import Piece
from eval_pipeline.traces.sessions import Session, rebuild
from eval_pipeline.transcript import Turn

Traces = dict[str, list[Piece]]


def is_spoken(pieces: list[Piece]) -> bool:
    """A source also holds spans that are no part of any conversation."""
    return any(piece.kind != "other" for piece in pieces)


def by_trace(pieces: list[Piece]) -> Traces:
    traces: Traces = {}
    for piece in {(each.trace_id, each.span_id, each.kind): each for each in pieces}.values():
        traces.setdefault(piece.trace_id, []).append(piece)
    return traces


@dataclass(frozen=True)
class Graded:
    session: Session
    """All that is at hand of it, finished or not. Its text is raw."""
    marks: list[Mark]
    """Its breaches are those not reported before."""
    new_turns: list[Turn]
    """That have ended since the last read."""
    changed: set[str]
    """The traces that have ended or changed since then."""


class TurnGrader:
    def __init__(self, scorer: Scorer, now: float) -> None:
        self._scorer, self._price = scorer, scorer.config.price
        self._settled_by = now - scorer.config.late_minutes * 60

    def _rebuilt(self, session_id: str, traces: Traces) -> Session:
        pieces = [piece for own in traces.values() for piece in own]
        return rebuild(session_id, pieces, self._price, settled=max(each.end for each in pieces) <= self._settled_by)

    def _has_ended(self, trace_id: str, pieces: list[Piece]) -> bool:
        """One that has no part in the conversation, such as feedback, has nothing to wait for."""
        return not is_spoken(pieces) or not self._rebuilt(trace_id, {trace_id: pieces}).transcript.error

    def _unreported(self, breaches: list[Mark], state: SessionState, session: Session, fresh: Traces) -> list[Mark]:
        """A breach is known by its trace and its grader, so that reading it again raises nothing."""
        found = []
        for trace_id, pieces in fresh.items():
            alone = rebuild(session.id, pieces).model_copy(update={"context": session.context})
            found += [(trace_id, mark.grader) for mark in self._scorer.breaches(alone)]
        # One that no new trace shows alone is old, unless it takes the whole conversation to show it.
        found += [("", mark.grader) for mark in breaches if all(mark.grader != each.grader for each in state.marks)]
        unreported = {grader for trace_id, grader in found if digest(trace_id, grader)[:12] not in state.breaches}
        state.breaches |= {digest(*each)[:12] for each in found}
        return [mark for mark in breaches if mark.grader in unreported]

    def grade(self, session_id: str, state: SessionState, traces: Traces, fresh_ids: set[str]) -> Graded:
        """Updates the traces and the breaches in `state`. A turn that has not ended is checked only for breaches."""
        session = self._rebuilt(session_id, traces)
        fresh = {trace_id: traces[trace_id] for trace_id in fresh_ids}
        # CloudWatch gives the last few minutes again, and a busy session may have outrun what is remembered of them.
        recent = {key for key, pieces in fresh.items() if max(each.end for each in pieces) > state.forgotten_until}
        for trace_id in recent:
            state.take_note_of(trace_id, fresh[trace_id])
        ended = {
            key: traces[key] for key, known in state.traces.items() if key in traces and known.is_all_in(traces[key])
        }
        if session.transcript.error:
            ended = {key: pieces for key, pieces in ended.items() if self._has_ended(key, pieces)}
        whole = session if len(ended) == len(traces) else self._rebuilt(session_id, ended) if ended else None
        turns = list(zip(whole.trace_ids, whole.transcript.turns, strict=True)) if whole else []
        changed = {key for key, _ in turns if key in recent}
        marks = []
        if whole and changed:
            last = max(state.traces[key].start for key in changed)
            gaps = state.forgotten_until or any(
                key not in ended and each.start < last for key, each in state.traces.items()
            )
            marks = self._scorer.code_marks(whole, has_beginning=not gaps)
        if whole is not session or not changed:
            marks = [mark for mark in marks if mark.metric != BREACH or mark.status is not Status.FAIL]
            marks += self._scorer.breaches(session)
        if breaches := [mark for mark in marks if mark.metric == BREACH and mark.status is Status.FAIL]:
            marks = [mark for mark in marks if mark not in breaches] + self._unreported(breaches, state, session, fresh)
        new_turns = [turn for key, turn in turns if key in changed and not state.traces[key].graded]
        for trace_id in recent:
            state.traces[trace_id].graded |= trace_id in changed
            state.traces[trace_id].is_waiting = trace_id not in ended
        return Graded(session, marks + self._scorer.app_marks(session), new_turns, changed)
