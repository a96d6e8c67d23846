"""Groups pieces by session, in flat memory, with nothing readable on the disk."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from hashlib import blake2s
from itertools import count, groupby

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from eval_pipeline.traces.pieces import Piece
from eval_pipeline.traces.span_tree import SpanTree

_NONCE_BYTES = 12
_TABLES = """
    CREATE TABLE pieces (trace, own_key, session, sealed);
    CREATE TABLE chosen (piece INTEGER PRIMARY KEY, session);
"""
_TRACES_OF_SEVERAL_SESSIONS = """
    SELECT trace, rowid, sealed FROM pieces
    WHERE trace IN (SELECT trace FROM pieces GROUP BY trace HAVING min(session) < max(session)) ORDER BY trace, rowid
"""
_GROUPED = """
    WITH placed AS (
        SELECT own.rowid AS number, own.own_key, coalesce(chosen.session, traces.session, own.trace) AS session
        FROM pieces AS own
        JOIN (SELECT trace, max(session) AS session FROM pieces GROUP BY trace) AS traces USING (trace)
        LEFT JOIN chosen ON chosen.piece = own.rowid
    )
    SELECT session, own_key, (SELECT sealed FROM pieces WHERE rowid = number)
    FROM (SELECT *, min(number) OVER (PARTITION BY session) AS first FROM placed ORDER BY first, number)
    ORDER BY first, number
"""


def sessions_of_trace(pieces: list[Piece]) -> list[str]:
    """The session of each piece of one trace.

    A `session.id` comes before a framework's own id, and an outer span's before an inner one's: a nested agent often
    makes up an id for itself. So a trace holds several sessions only if they lie side by side.
    """
    named = [piece for piece in pieces if piece.session_id]
    stated = [piece for piece in named if not piece.session_is_implied] or named
    if not stated:
        return [piece.trace_id for piece in pieces]
    usual = str(min(stated, key=lambda piece: (piece.start, -piece.end)).session_id)
    if all(piece.session_id == usual for piece in stated):
        return [usual] * len(pieces)
    tree, stating = SpanTree(pieces), {id(piece) for piece in stated}
    by_span = {
        span.span_id: next(
            (each.session_id for each in [span, *tree.ancestors(span)][::-1] if id(each) in stating), None
        )
        for span in tree.spans
    }
    return [by_span.get(each.span_id) or by_span.get(each.parent_id) or each.session_id or usual for each in pieces]


class _Seal:
    """Its keys are only ever in memory."""

    def __init__(self) -> None:
        self._cipher, self._nonces = AESGCM(AESGCM.generate_key(128)), count()
        self._hash = blake2s(key=secrets.token_bytes(32), digest_size=12)

    def code(self, text: str) -> bytes:
        coded = self._hash.copy()
        coded.update(text.encode())
        return coded.digest()

    def close(self, piece: Piece) -> bytes:
        nonce = next(self._nonces).to_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, piece.model_dump_json(exclude_defaults=True).encode(), None)

    def open(self, sealed: bytes) -> Piece:
        return Piece.model_validate_json(self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None))

    def row(self, piece: Piece) -> tuple[bytes, bytes, bytes | None, bytes]:
        own_key = self.code(f"{piece.trace_id} {piece.span_id} {piece.kind}")
        session = self.code(piece.session_id) if piece.session_id else None
        return self.code(piece.trace_id), own_key, session, self.close(piece)


def _choose_sessions(database: sqlite3.Connection, seal: _Seal) -> None:
    for _, group in groupby(database.execute(_TRACES_OF_SEVERAL_SESSIONS), lambda row: row[0]):
        rows = list(group)
        chosen = sessions_of_trace([seal.open(sealed) for _, _, sealed in rows])
        pairs = [(row[1], seal.code(session_id)) for row, session_id in zip(rows, chosen, strict=True)]
        database.executemany("INSERT INTO chosen VALUES (?, ?)", pairs)


def group_by_session(pieces: Iterable[Piece]) -> Iterator[tuple[str, list[Piece]]]:
    """In the order that sessions first appear. Drops duplicates, keeping the later.

    A trace with no session id is a session by itself, under the trace's id.
    """
    seal = _Seal()
    # A nameless database is a temporary file.
    with closing(sqlite3.connect("")) as database:
        database.executescript(_TABLES)
        database.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?)", map(seal.row, pieces))
        _choose_sessions(database, seal)
        for code, rows in groupby(database.execute(_GROUPED), lambda row: row[0]):
            opened = [(own_key, seal.open(sealed)) for _, own_key, sealed in rows]
            ids = (each for _, piece in opened for each in (piece.session_id, piece.trace_id) if each)
            yield next(each for each in ids if seal.code(each) == code), list(dict(opened).values())
