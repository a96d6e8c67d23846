"""The whole states that trials' first states are differences from, each stored once."""

from functools import lru_cache
from typing import Any

from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.transcript import Transcript
from eval_pipeline.world.changes import Base

_HELD_IN_MEMORY = 64


class StoredState(Record):
    value: Any
    size: int


class States:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: set[str] = set()
        self._load = lru_cache(_HELD_IN_MEMORY)(self._read)

    def _read(self, digest: str) -> Base:
        stored = self._store.unscrubbed.get(keys.state(digest), StoredState)
        self._kept.add(digest)
        return Base(digest, stored.value, stored.size)

    def keep(self, transcript: Transcript) -> None:
        """Before the transcript itself is stored."""
        base = transcript.first_state and transcript.first_state.loaded
        if base and base.digest not in self._kept:
            self._store.create(keys.state(base.digest), StoredState(value=base.value, size=base.size))
            self._kept.add(base.digest)

    def load_into(self, transcript: Transcript) -> None:
        if transcript.first_state:
            transcript.first_state.loaded = self._load(transcript.first_state.base)
