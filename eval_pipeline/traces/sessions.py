"""Makes a session's records a transcript."""

from typing import Any

from eval_pipeline.calls.briefings import gather_briefings
from eval_pipeline.config.models import Price
from eval_pipeline.storage.store import Record
from eval_pipeline.traces.grouping import group_by_session
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline.traces.turn_spans import by_trace, sort_into_turns
from eval_pipeline.traces.turns import NO_TURN, read_turn
from eval_pipeline.transcript import Briefing, ToolDefinition, Transcript

__all__ = ["Session", "group_by_session", "rebuild"]


class Session(Record):
    transcript: Transcript
    """Its `error` says what is missing, if the session is not whole."""
    ended_at: float
    context: dict[str, Any] = {}
    labels: dict[str, str] = {}
    tools: list[str] = []
    trace_ids: list[str] = []
    """Of each turn."""
    noted: dict[str, Any] = {}
    """Of its records. The latest value of each counts."""
    redacted: bool = False
    late: bool = False
    """Further turns of a session that was already closed."""

    @property
    def id(self) -> str:
        return self.transcript.session_id


def _gather_attributes(session: Session, records: list[TraceRecord]) -> None:
    """The first value of a context key or a label counts, and the last of anything noted."""
    marked = [each for each in records if each.context or each.labels or each.noted or each.tools]
    for record in sorted(marked, key=lambda each: (each.start, -each.end)):
        session.context, session.labels = record.context | session.context, record.labels | session.labels
        session.tools += [name for name in record.tools if name not in session.tools]
    for record in sorted((each for each in marked if each.noted), key=lambda each: each.end):
        session.noted |= record.noted


def _loose_ends(traces: list[list[TraceRecord]]) -> list[str]:
    """What is amiss outside any turn."""
    problems = []
    for records in traces:
        kinds = {record.kind for record in records}
        if kinds & {"content", "step"} and not kinds & {"agent", "tool", "chat"}:
            problems.append(NO_TURN)
        problems += [f"the {each.unread} of a record could not be read" for each in records if each.unread]
    return problems


def rebuild(
    session_id: str, records: list[TraceRecord], price: Price | None = None, *, settled: bool = False
) -> Session:
    """At any moment while the records are arriving. The transcript has an `error` until every turn is whole.

    `settled` says that no more will come, so a span is not taken for an inner one merely because its parent is absent.
    """
    traces = by_trace(records)
    found = sort_into_turns(traces, settled)
    transcript = Transcript(
        case_id=session_id, session_id=session_id, started_at=found[0].first.start if found else None
    )
    problems: list[str] = []
    earlier_calls: set[tuple[str, str]] = set()
    for number, spans in enumerate(found, 1):
        traced = read_turn(spans, price, earlier_calls)
        transcript.turns.append(traced.turn)
        problems += traced.problems + [f"the content of turn {number} is missing"] * traced.lacks_text
        if traced.failure:
            transcript.failure = f"turn {number}: {traced.failure}"
    if problems := problems or _loose_ends(traces) or ([] if found else [NO_TURN]):
        transcript.error = problems[0]
    # Feedback may come days later, and does not make the conversation longer.
    spoken = [record.end for record in records if record.kind != "other"]
    session = Session(
        transcript=transcript,
        ended_at=max(spoken or [record.end for record in records], default=0),
        trace_ids=[spans.first.trace_id for spans in found],
        redacted=any(record.redacted for record in records),
    )
    _gather_attributes(session, records)
    gather_briefings(transcript, Briefing(tools=tuple(ToolDefinition(name=name) for name in session.tools)))
    return session
