"""Groups pieces by session, and makes each group a transcript."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

from eval_pipeline.calls.briefings import gather_briefings, tools_in
from eval_pipeline.config.models import Price
from eval_pipeline.models.usage import list_price, total_usage
from eval_pipeline.storage.store import Record
from eval_pipeline.traces.pieces import Content, Piece
from eval_pipeline.transcript import Briefing, ToolCall, ToolDefinition, Transcript, Turn, as_text

_NO_TURN = "a span whose gen_ai.operation.name is invoke_agent is missing"
_GROUPED = """
    SELECT coalesce(own.session, traces.session, own.trace), own.piece
    FROM pieces AS own JOIN (SELECT trace, max(session) AS session FROM pieces GROUP BY trace) AS traces USING (trace)
    ORDER BY 1
"""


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
    """Of its pieces. The latest value of each counts."""
    redacted: bool = False
    late: bool = False
    """Further turns of a session that was already closed."""

    @property
    def id(self) -> str:
        return self.transcript.session_id


def group_by_session(pieces: Iterable[Piece]) -> Iterator[tuple[str, list[Piece]]]:
    """Drops duplicates, keeping the later. Sorts in a nameless temporary file, so memory stays flat."""
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE pieces (trace, span, kind, session, piece, UNIQUE (trace, span, kind))")
        rows = ((each.trace_id, each.span_id, each.kind, each.session_id, each.model_dump_json()) for each in pieces)
        database.executemany("INSERT OR REPLACE INTO pieces VALUES (?, ?, ?, ?, ?)", rows)
        for session_id, group in groupby(database.execute(_GROUPED), lambda row: row[0]):
            yield session_id, [Piece.model_validate_json(piece) for _, piece in group]


def _inside(inner: Piece, outer: Piece) -> bool:
    return inner.trace_id == outer.trace_id and outer.start <= inner.start <= outer.end


def _call(span: Piece, content: Content) -> ToolCall:
    args = content.args if isinstance(content.args, dict) else {}
    if span.error:
        return ToolCall(name=span.name, args=args, error=as_text(content.result or span.error))
    return ToolCall(name=span.name, args=args, result=content.result)


def rebuild(session_id: str, pieces: list[Piece], price: Price | None = None) -> Session:
    spans = sorted((piece for piece in pieces if piece.kind != "content"), key=lambda span: (span.start, -span.end))
    contents = {(piece.trace_id, piece.span_id): piece.content for piece in pieces if piece.content}
    transcript = Transcript(case_id=session_id, session_id=session_id, started_at=spans[0].start if spans else None)
    session = Session(transcript=transcript, ended_at=max(piece.end for piece in pieces))
    session.redacted = any(piece.redacted for piece in pieces)
    # By trace, the turn that is open. An agent called as a tool belongs to its caller's turn.
    open_turns: dict[str, tuple[Piece, Turn]] = {}
    for span in spans:
        content = contents.get((span.trace_id, span.span_id))
        outer, turn = open_turns.get(span.trace_id, (None, None))
        if outer and turn and _inside(span, outer):
            if span.kind == "tool":
                turn.tool_calls.append(_call(span, content or Content()))
                if content is None:
                    transcript.error = f"the content of a call to {span.name} is missing"
            elif span.usage:
                turn.usage = total_usage(filter(None, [turn.usage, span.usage.priced(price or list_price(span.name))]))
        elif span.kind == "tool":
            # Its turn is missing, but a forbidden call must still be seen.
            transcript.turns.append(Turn(input="", tool_calls=[_call(span, content or Content())]))
            session.trace_ids.append(span.trace_id)
            transcript.error = _NO_TURN
        elif span.kind == "agent":
            content = content or Content()
            turn = Turn(input=content.prompt or "", output=content.answer or "", latency_s=span.end - span.start)
            if content.instructions or content.tool_definitions:
                turn.briefings = (Briefing(content.instructions or "", tools_in(content.tool_definitions or "[]")),)
            transcript.turns.append(turn)
            session.trace_ids.append(span.trace_id)
            open_turns[span.trace_id] = span, turn
            session.context, session.labels = span.context | session.context, span.labels | session.labels
            session.tools = span.tools
            if span.error:
                transcript.failure = f"turn {len(transcript.turns)}: {span.error}"
            elif content.prompt is None or content.answer is None:
                transcript.error = f"the content of turn {len(transcript.turns)} is missing"
    if any(piece.trace_id not in open_turns for piece in pieces if piece.kind != "chat") or not transcript.turns:
        transcript.error = _NO_TURN
    gather_briefings(transcript, Briefing(tools=tuple(ToolDefinition(name=name) for name in session.tools)))
    return session
