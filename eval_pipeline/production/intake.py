"""Reads new telemetry, and closes each session exactly once."""

import heapq
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain

from eval_pipeline import clock
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.config.project import Project
from eval_pipeline.errors import InputError
from eval_pipeline.production.redaction import redact, redaction_key
from eval_pipeline.production.trace_files import FileProgress, new_pieces
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.traces.cloudwatch import LogSource
from eval_pipeline.traces.pieces import Piece
from eval_pipeline.traces.sessions import Session, group_by_session, rebuild

BATCHES = "production/batches"
_FIRST_LOOK_BACK_S = 3600
_MOST_PROBLEMS = 20
# AgentCore ends every session within eight hours.
_LONGEST_SESSION_S = 9 * 3600


class Batch(Record):
    """One read. It counts only once this record exists, so a run that fails half way changes nothing."""

    number: int = 0
    folder: str = "production/none"
    read_until: float
    files: dict[str, FileProgress] = {}
    problems: list[str] = []
    closed: int = 0
    pending: int = 0
    late_turns: int = 0

    def sessions(self, store: Store) -> Iterator[Session]:
        return store.replay(f"{self.folder}/sessions", Session)


class _Closed(Record):
    session_id: str
    ended_at: float


def log_source(config: ProductionConfig) -> LogSource:
    if config.agentcore:
        return LogSource.of_runtime(config.agentcore, config.endpoint)
    return LogSource(tuple(config.log_groups), config.service_name, config.region)


def batches_since(store: Store, moment: float) -> Iterator[Batch]:
    """Newest first."""
    for number in range(store.count(BATCHES), 0, -1):
        if (batch := store.numbered(BATCHES, number, Batch)).read_until < moment:
            return
        yield batch


def _fresh_pieces(project: Project, batch: Batch, start: float, session_id: str | None = None) -> Iterator[Piece]:
    config = project.production()
    if not config.files:
        return log_source(config).pieces(start, batch.read_until, session_id)
    pieces = new_pieces(project.resolve(config.files), batch.files, batch.problems)
    return (piece for piece in pieces if config.service_name in (None, piece.service))


def _unclosed(store: Store, pieces: Iterable[Piece], since: float) -> Iterator[tuple[str, list[Piece], bool]]:
    """Each session's pieces that came after it was last closed, and whether it ever was.

    Sessions and the lists of closed ones are both in order of id, so neither is held in memory.
    """
    lists = [store.replay(f"{batch.folder}/closed", _Closed) for batch in batches_since(store, since)]
    closed = heapq.merge(*lists, key=lambda each: each.session_id)
    known = next(closed, None)
    for session_id, group in group_by_session(pieces):
        ends = []
        while known and known.session_id <= session_id:
            ends += [known.ended_at] if known.session_id == session_id else []
            known = next(closed, None)
        if new := [piece for piece in group if not ends or piece.end > max(ends)]:
            yield session_id, new, bool(ends)


def take_in(project: Project, store: Store) -> Batch:
    config, now, key = project.production(), clock.now(), redaction_key(store)
    last = store.latest(BATCHES, Batch) or Batch(read_until=now - _FIRST_LOOK_BACK_S)
    batch = Batch(
        number=last.number + 1, folder=f"production/traces/{uuid.uuid4().hex}", read_until=now, files=last.files
    )
    fresh = _fresh_pieces(project, batch, last.read_until - config.late_minutes * 60)
    pieces = chain(store.replay(f"{last.folder}/pending", Piece), fresh)
    with (
        store.buffered(f"{batch.folder}/sessions") as keep,
        store.buffered(f"{batch.folder}/closed") as close,
        store.buffered(f"{batch.folder}/pending") as hold,
    ):
        for session_id, group, late in _unclosed(store, pieces, last.read_until - _LONGEST_SESSION_S):
            if any(piece.context.get("shadow") for piece in group):
                continue
            redact(group, key, config.redact)
            session = rebuild(session_id, group, config.price)
            wait_minutes = config.idle_minutes + (config.late_minutes if session.transcript.error else 0)
            if now - session.ended_at < wait_minutes * 60:
                hold(*group)
                batch.pending += not late
            else:
                session.late = late
                keep(session)
                close(_Closed(session_id=session_id, ended_at=session.ended_at))
                batch.closed += not late
                batch.late_turns += late * len(session.transcript.turns)
    del batch.problems[_MOST_PROBLEMS:]
    if store.create_numbered(BATCHES, batch.number, batch):
        return batch
    return store.numbered(BATCHES, batch.number, Batch)


def find_session(project: Project, store: Store, session_id: str, hours: float) -> Session:
    config, now = project.production(), clock.now()
    for found, group in group_by_session(_fresh_pieces(project, Batch(read_until=now), now - hours * 3600, session_id)):
        if found == session_id:
            redact(group, redaction_key(store), config.redact)
            return rebuild(session_id, group, config.price)
    raise InputError(f"There is no session {session_id!r} in the last {hours:g} hours. Widen the search with --hours.")
