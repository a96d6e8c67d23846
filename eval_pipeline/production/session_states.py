"""What is remembered of a session from one read to the next. It holds none of the session's own words."""

import hashlib
import zlib
from collections.abc import Collection, Iterable

import numpy as np
from pydantic import BaseModel

from eval_pipeline.production.batches import Batch, batches_since
from eval_pipeline.production.scores import SessionGrade, worst_of_each
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.traces.trace_records import TraceRecord

REMEMBERED_TRACES = 20
# AgentCore ends every session within eight hours.
_LONGEST_SESSION_S = 9 * 3600


def _short_id(record: TraceRecord) -> str:
    return f"{zlib.crc32(f'{record.span_id}/{record.kind}'.encode()):08x}"


class TraceState(BaseModel):
    """Enough to tell a new record from one that is read again, and to find the trace again in its source."""

    start: float
    end: float
    pieces: set[str] = set()
    """Short ids of its records."""
    places: set[str] = set()
    graded_turns: int = 0
    is_waiting: bool = False
    """For a span or some content that its turn lacks."""

    def knows(self, record: TraceRecord) -> bool:
        return _short_id(record) in self.pieces

    def is_all_in(self, records: Iterable[TraceRecord]) -> bool:
        return self.pieces <= set(map(_short_id, records))


class SessionState(Record):
    session_id: str
    ended_at: float
    traces: dict[str, TraceState] = {}
    forgotten_until: float = 0
    """Traces that ended by then have been dropped from `traces`."""
    counted: bool = False
    """It has closed once."""
    scored: bool = False
    marks: list[SessionGrade] = []
    """The worst so far of each grader."""
    breaches: set[str] = set()
    cost_usd: float | None = None
    labels: dict[str, str] = {}
    unreadable: str | None = None
    for_judge: bool = False
    for_shadow: bool = False
    parts: list[str] = []
    """The folders that hold the text of its earlier turns."""

    def is_new(self, record: TraceRecord) -> bool:
        return record.trace_id not in self.traces or not self.traces[record.trace_id].knows(record)

    def take_note_of(self, trace_id: str, records: list[TraceRecord]) -> None:
        start, end = min(each.start or each.end for each in records), max(each.end for each in records)
        trace = self.traces.get(trace_id) or self.traces.setdefault(trace_id, TraceState(start=start, end=end))
        trace.start, trace.end = min(trace.start, start), max(trace.end, end)
        trace.pieces.update(map(_short_id, records))
        trace.places.update(each.place for each in records if each.place)

    @property
    def is_nameless(self) -> bool:
        """No span has given it an id, so it goes by that of its one trace."""
        return self.session_id in self.traces

    def absorb(self, other: SessionState) -> None:
        """A trace that was taken for a session of its own, until the span that names this one came."""
        if other.scored:
            costs = [other.cost_usd, self.cost_usd if self.scored else 0]
            self.cost_usd = None if None in costs else sum(filter(None, costs))
        self.traces, self.breaches = other.traces | self.traces, other.breaches | self.breaches
        self.marks = worst_of_each(self.marks, other.marks)
        self.scored, self.counted = self.scored or other.scored, self.counted or (other.counted and not self.scored)

    def has_all_before(self, trace_ids: Collection[str], at_hand: Collection[str]) -> bool:
        last = max(self.traces[key].start for key in trace_ids)
        return not self.forgotten_until and all(
            key in at_hand or each.start >= last for key, each in self.traces.items()
        )

    def forget_old_traces(self) -> None:
        """So that a session which never ends costs no more at each read than a long one."""
        for trace_id in sorted(self.traces, key=lambda each: self.traces[each].end)[:-REMEMBERED_TRACES]:
            self.forgotten_until = max(self.forgotten_until, self.traces.pop(trace_id).end)

    @property
    def is_a_conversation(self) -> bool:
        """And not only feedback, or spans of something else."""
        return self.scored or self.unreadable is not None

    @property
    def keys(self) -> set[str]:
        return {self.session_id, *self.traces}


def _hashes(keys: Iterable[str]) -> bytes:
    return b"".join(hashlib.blake2s(key.encode(), digest_size=8).digest() for key in keys)


class ClosedSessions:
    """Those of the last nine hours. Each read stores an index of its own, so that only a match is ever loaded."""

    def __init__(self, store: Store, last: Batch) -> None:
        self._store, self._written = store, bytearray()
        recent = batches_since(store, last.read_until - _LONGEST_SESSION_S)
        indexes = ((batch, store.read_bytes(f"{batch.folder}/closed.index")) for batch in recent if batch.text)
        self._indexes = [(batch, np.frombuffer(index, np.uint64)) for batch, index in indexes if index]

    def find(self, keys: Collection[str]) -> dict[str, SessionState]:
        """The newest state that has each of these session or trace ids."""
        wanted, newest = np.frombuffer(_hashes(keys), np.uint64), dict[str, SessionState]()
        for batch, index in self._indexes:
            if np.isin(index, wanted).any():
                for state in self._store.replay(f"{batch.folder}/closed", SessionState):
                    if not state.keys.isdisjoint(keys):
                        newest.setdefault(state.session_id, state)
        return {key: state for state in reversed(newest.values()) for key in state.keys}

    def add_to_index(self, state: SessionState) -> None:
        self._written += _hashes(state.keys)

    def store_index(self, batch: Batch) -> None:
        if self._written:
            self._store.write_bytes(f"{batch.folder}/closed.index", bytes(self._written))
