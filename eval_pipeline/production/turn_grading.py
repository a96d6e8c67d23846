"""Grades by code whatever is new in a session, on its true text."""

from collections.abc import Iterator
from dataclasses import dataclass

from eval_pipeline.common.digests import digest
from eval_pipeline.production.scores import SessionGrade
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.production.session_states import SessionState
from eval_pipeline.traces.sessions import Session, rebuild
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline.traces.turn_spans import by_trace
from eval_pipeline.transcript import Turn

Traces = dict[str, list[TraceRecord]]


def is_spoken(records: list[TraceRecord]) -> bool:
    """A source also holds spans that are no part of any conversation."""
    return any(record.kind != "other" for record in records)


def distinct_by_trace(records: list[TraceRecord]) -> Traces:
    distinct = {(each.trace_id, each.span_id, each.kind): each for each in records}
    return {own[0].trace_id: own for own in by_trace(list(distinct.values()))}


@dataclass(frozen=True)
class Graded:
    session: Session
    """All that is at hand of it, finished or not. Its text is raw."""
    marks: list[SessionGrade]
    """Its breaches are those not reported before."""
    new_turns: list[Turn]
    """That have ended since the last read."""
    changed: set[str]
    """The traces that have ended or changed since then."""


def _take_new_turns(state: SessionState, session: Session, trace_ids: set[str]) -> list[Turn]:
    """Usually a trace is one turn, but some apps keep a whole conversation in one."""
    new_turns = []
    for trace_id in trace_ids:
        turns = [turn for key, turn in zip(session.trace_ids, session.transcript.turns, strict=True) if key == trace_id]
        trace = state.traces[trace_id]
        new_turns += turns[trace.graded_turns :]
        trace.graded_turns = max(trace.graded_turns, len(turns))
    return new_turns


class TurnGrader:
    def __init__(self, scorer: Scorer, now: float) -> None:
        self._scorer, self._price = scorer, scorer.config.price
        self._settled_by = now - scorer.config.late_minutes * 60

    def _rebuilt(self, session_id: str, traces: Traces) -> Session:
        records = [record for own in traces.values() for record in own]
        return rebuild(session_id, records, self._price, settled=max(each.end for each in records) <= self._settled_by)

    def _has_ended(self, trace_id: str, records: list[TraceRecord]) -> bool:
        """One that has no part in the conversation, such as feedback, has nothing to wait for."""
        return not is_spoken(records) or not self._rebuilt(trace_id, {trace_id: records}).transcript.error

    def _breaches_by_turn(self, session: Session, fresh: Traces) -> Iterator[tuple[str, str]]:
        """Each one's grader, and a name for it by which reading it again raises nothing."""
        for trace_id, records in fresh.items():
            alone = rebuild(session.id, records).model_copy(update={"context": session.context})
            for number, turn in enumerate(alone.transcript.turns):
                one_turn = alone.model_copy(
                    update={"transcript": alone.transcript.model_copy(update={"turns": [turn]})}
                )
                for mark in self._scorer.breaches(one_turn):
                    yield mark.grader, digest(trace_id, number, mark.grader)[:12]

    def _less_known_breaches(
        self, marks: list[SessionGrade], state: SessionState, session: Session, fresh: Traces
    ) -> list[SessionGrade]:
        if not (breached := {mark.grader for mark in marks if mark.is_a_breach}):
            return marks
        found = list(self._breaches_by_turn(session, fresh))
        # A grader's first is always new, even if it takes the whole conversation to show it.
        unreported = breached - {mark.grader for mark in state.marks if mark.is_a_breach}
        unreported |= {grader for grader, name in found if name not in state.breaches}
        state.breaches |= {name for _, name in found}
        return [mark for mark in marks if not mark.is_a_breach or mark.grader in unreported]

    def _ended(self, state: SessionState, session: Session, traces: Traces) -> Traces:
        """The remembered traces that are all at hand, and whose turns are whole."""
        at_hand = {
            key: traces[key] for key, known in state.traces.items() if key in traces and known.is_all_in(traces[key])
        }
        if not session.transcript.error:
            return at_hand
        return {key: records for key, records in at_hand.items() if self._has_ended(key, records)}

    def _has_beginning(self, state: SessionState, changed: set[str], ended: Traces) -> bool:
        """A span that has yet to end may put a nameless trace in a session, of which it is not the first turn."""
        records = ended.get(state.session_id, []) if state.is_nameless else []
        ids = {record.span_id for record in records}
        orphans = [each for each in records if each.parent_id and each.parent_id not in ids]
        awaits_a_name = any(each.parent_is_local is not False and each.end > self._settled_by for each in orphans)
        return not awaits_a_name and state.has_all_before(changed, ended)

    def grade(self, session_id: str, state: SessionState, traces: Traces, fresh_ids: set[str]) -> Graded:
        """Updates the traces and the breaches in `state`. A turn that has not ended is checked only for breaches."""
        session, fresh = self._rebuilt(session_id, traces), {key: traces[key] for key in fresh_ids}
        # CloudWatch gives the last few minutes again, and a busy session may have outrun what is remembered of them.
        seen_until = 0 if self._scorer.config.files else state.forgotten_until
        recent = {key for key, records in fresh.items() if max(each.end for each in records) > seen_until}
        for key in recent:
            state.take_note_of(key, fresh[key])
        ended = self._ended(state, session, traces)
        whole = session if len(ended) == len(traces) else self._rebuilt(session_id, ended) if ended else None
        changed = recent.intersection(whole.trace_ids if whole else ())
        marks, new_turns = [], []
        if whole and changed:
            marks = self._scorer.code_marks(whole, has_beginning=self._has_beginning(state, changed, ended))
            new_turns = _take_new_turns(state, whole, changed)
        if whole is not session or not changed:
            marks = [mark for mark in marks if not mark.is_a_breach] + self._scorer.breaches(session)
        for key in recent:
            state.traces[key].is_waiting = key not in ended
        marks = self._less_known_breaches(marks, state, session, fresh)
        return Graded(session, marks + self._scorer.app_marks(session), new_turns, changed)
