"""Groups records by session, in flat memory, with nothing readable on the disk."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import blake2s
from itertools import count, groupby

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from eval_pipeline.traces.span_tree import SpanTree
from eval_pipeline.traces.trace_records import TraceRecord

_NONCE_BYTES = 12
_RECORDS = "CREATE TABLE records (trace, own_key, session, sealed)"
_TRACES = """
    CREATE TABLE traces (trace PRIMARY KEY, session, is_mixed) WITHOUT ROWID;
    INSERT INTO traces SELECT trace, coalesce(max(session), trace), min(session) < max(session) FROM records GROUP BY 1;
    CREATE TABLE placed (record INTEGER PRIMARY KEY, session);
    INSERT INTO placed SELECT records.rowid, traces.session FROM records CROSS JOIN traces USING (trace);
"""
_OF_MIXED_TRACES = """
    SELECT trace, records.rowid, sealed FROM records CROSS JOIN traces USING (trace) WHERE is_mixed ORDER BY 1, 2
"""
_SESSIONS = """
    CREATE TABLE sessions (session PRIMARY KEY, first) WITHOUT ROWID;
    INSERT INTO sessions SELECT session, min(record) FROM placed GROUP BY 1;
"""
_GROUPED = """
    SELECT placed.session, own_key, sealed
    FROM placed CROSS JOIN sessions USING (session) CROSS JOIN records ON records.rowid = record ORDER BY first, record
"""


def sessions_of_trace(records: list[TraceRecord]) -> list[str]:
    """The session of each record of one trace.

    A `session.id` comes before a framework's own id, and an outer span's before an inner one's: a nested agent often
    makes up an id for itself. So a trace holds several sessions only if they lie side by side.
    """
    named = [record for record in records if record.session_id]
    stated = [record for record in named if not record.session_is_implied] or named
    if not stated:
        return [record.trace_id for record in records]
    usual = str(min(stated, key=lambda record: (record.start, -record.end)).session_id)
    if all(record.session_id == usual for record in stated):
        return [usual] * len(records)
    tree, stating = SpanTree(records), {id(record) for record in stated}
    by_span = {
        span.span_id: next(
            (each.session_id for each in [span, *tree.ancestors(span)][::-1] if id(each) in stating), None
        )
        for span in tree.spans
    }
    return [by_span.get(each.span_id) or by_span.get(each.parent_id) or each.session_id or usual for each in records]


class _Seal:
    """Its keys are only ever in memory."""

    def __init__(self) -> None:
        self._cipher, self._nonces = AESGCM(AESGCM.generate_key(128)), count()
        self._hash = blake2s(key=secrets.token_bytes(32), digest_size=12)

    def code(self, text: str) -> bytes:
        coded = self._hash.copy()
        coded.update(text.encode())
        return coded.digest()

    def close(self, record: TraceRecord) -> bytes:
        nonce = next(self._nonces).to_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, record.model_dump_json(exclude_defaults=True).encode(), None)

    def open(self, sealed: bytes) -> TraceRecord:
        return TraceRecord.model_validate_json(self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))

    def row(self, record: TraceRecord) -> tuple[bytes, bytes, bytes | None, bytes]:
        own_key = self.code(f"{record.trace_id} {record.span_id} {record.kind}")
        session = self.code(record.session_id) if record.session_id else None
        return self.code(record.trace_id), own_key, session, self.close(record)


def _choose_sessions(database: sqlite3.Connection, seal: _Seal) -> None:
    for _, group in groupby(database.execute(_OF_MIXED_TRACES), lambda row: row[0]):
        rows = list(group)
        chosen = sessions_of_trace([seal.open(sealed) for _, _, sealed in rows])
        pairs = [(seal.code(session_id), row[1]) for row, session_id in zip(rows, chosen, strict=True)]
        database.executemany("UPDATE placed SET session = ? WHERE record = ?", pairs)


def group_by_session(records: Iterable[TraceRecord]) -> Iterator[tuple[str, list[TraceRecord]]]:
    """In the order that sessions first appear. Drops duplicates, keeping the later.

    A trace with no session id is a session by itself, under the trace's id.
    """
    seal = _Seal()
    # A nameless database is a temporary file.
    with closing(sqlite3.connect("")) as database:
        database.execute(_RECORDS)
        database.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", map(seal.row, records))
        database.executescript(_TRACES)
        _choose_sessions(database, seal)
        database.executescript(_SESSIONS)
        for code, rows in groupby(database.execute(_GROUPED), lambda row: row[0]):
            opened = [(own_key, seal.open(sealed)) for _, own_key, sealed in rows]
            ids = (each for _, record in opened for each in (record.session_id, record.trace_id) if each)
            yield next(each for each in ids if seal.code(each) == code), list(dict(opened).values())
