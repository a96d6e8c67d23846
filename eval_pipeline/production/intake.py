"""Reads new telemetry, and closes each session exactly once."""

import heapq
import uuid
from collections.abc import Iterator
from itertools import chain, islice

from eval_pipeline import clock
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.config.project import Project
from eval_pipeline.errors import InputError
from eval_pipeline.production.redaction import redact
from eval_pipeline.reading.text import json_files
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.trials.telemetry.cloudwatch import LogSource
from eval_pipeline.trials.telemetry.files import read_records
from eval_pipeline.trials.telemetry.pieces import Piece, piece_of
from eval_pipeline.trials.telemetry.sessions import Session, group_by_session, rebuild

BATCHES = "production/batches"
_FIRST_LOOK_BACK_S = 3600
# AgentCore ends every session within eight hours.
_LONGEST_SESSION_S = 9 * 3600


class Batch(Record):
    """One read. It counts only once this record exists, so a run that fails half way changes nothing."""

    number: int = 0
    folder: str = "production/none"
    read_until: float
    files: dict[str, tuple[int, int]] = {}
    """Each file's size, and how many of its records have been read."""
    closed: int = 0
    pending: int = 0
    late_turns: int = 0
    """Turns that came after their session had been closed. They are not scored."""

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


def _file_pieces(project: Project, config: ProductionConfig, progress: dict[str, tuple[int, int]]) -> Iterator[Piece]:
    root = project.resolve(config.files or "")
    for path in json_files(root):
        name, size = path.relative_to(root.parent).as_posix(), path.stat().st_size
        old_size, done = progress.get(name, (-1, 0))
        if size != old_size:
            # Only JSON Lines grows at its end. Any other change means reading the file again.
            done = done if size > old_size and path.suffix != ".json" else 0
            for record in islice(read_records(path, growing=True), done, None):
                done += 1
                if (piece := piece_of(record)) and config.service_name in (None, piece.service):
                    yield piece
            progress[name] = size, done


def _with_closed(
    store: Store, groups: Iterator[tuple[str, list[Piece]]], now: float
) -> Iterator[tuple[str, list[Piece], float | None]]:
    """Adds when each session ended, if it is already closed. Both sides are in order of id, so none is held."""
    recent = batches_since(store, now - _LONGEST_SESSION_S)
    closed = heapq.merge(
        *(store.replay(f"{batch.folder}/closed", _Closed) for batch in recent), key=lambda each: each.session_id
    )
    known = next(closed, None)
    for session_id, pieces in groups:
        while known and known.session_id < session_id:
            known = next(closed, None)
        yield session_id, pieces, known.ended_at if known and known.session_id == session_id else None


def take_in(project: Project, store: Store) -> Batch:
    config, now = project.production(), clock.now()
    last = store.latest(BATCHES, Batch) or Batch(read_until=now - _FIRST_LOOK_BACK_S)
    batch = Batch(
        number=last.number + 1, folder=f"production/traces/{uuid.uuid4().hex}", read_until=now, files=last.files
    )
    if config.files:
        fresh = _file_pieces(project, config, batch.files)
    else:
        fresh = log_source(config).pieces(last.read_until - config.late_minutes * 60, now)
    groups = group_by_session(chain(store.replay(f"{last.folder}/pending", Piece), fresh))
    with (
        store.buffered(f"{batch.folder}/sessions") as keep,
        store.buffered(f"{batch.folder}/closed") as close,
        store.buffered(f"{batch.folder}/pending") as hold,
    ):
        for session_id, pieces, closed_at in _with_closed(store, groups, min(now, last.read_until)):
            if closed_at is not None:
                batch.late_turns += sum(
                    each.kind == "agent" and each.end > max(closed_at, last.read_until) for each in pieces
                )
            elif not any(piece.context.get("shadow") for piece in pieces):
                redact(pieces, config.redact)
                session = rebuild(session_id, pieces, config.price)
                wait_minutes = config.idle_minutes + (config.late_minutes if session.transcript.error else 0)
                if now - session.ended_at < wait_minutes * 60:
                    hold(*pieces)
                    batch.pending += 1
                else:
                    keep(session)
                    close(_Closed(session_id=session_id, ended_at=session.ended_at))
                    batch.closed += 1
    if store.create_numbered(BATCHES, batch.number, batch):
        return batch
    return store.numbered(BATCHES, batch.number, Batch)


def find_session(project: Project, session_id: str, hours: float) -> Session:
    config, now = project.production(), clock.now()
    if config.files:
        pieces = _file_pieces(project, config, {})
    else:
        pieces = log_source(config).pieces(now - hours * 3600, now, session_id)
    for found, group in group_by_session(pieces):
        if found == session_id:
            redact(group, config.redact)
            return rebuild(session_id, group, config.price)
    raise InputError(f"There is no session {session_id!r} in the last {hours:g} hours. Widen the search with --hours.")
