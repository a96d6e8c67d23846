"""Ends a run whose worker has died, which Celery itself would wait for without end."""

import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import dagster as dg

from eval_pipeline.common.errors import StoreError
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store

_BEAT_S, _SILENCE_S = 5, 60
_DONE = b"done"


@contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    def repeat() -> None:
        while not stop.wait(_BEAT_S):
            with suppress(StoreError):
                action()

    stop, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def beating(store: Store, run: str) -> Iterator[None]:
    """For as long as a worker is on one of the run's steps."""
    key = keys.under(keys.heartbeats(run), uuid.uuid4().hex)

    def beat() -> None:
        store.write_bytes(key, uuid.uuid4().hex.encode())

    beat()
    try:
        with _repeating(beat):
            yield
    finally:
        store.write_bytes(key, _DONE)


class WatchedExecutor(dg.Executor):
    def __init__(self, inner: dg.Executor, store: Store) -> None:
        self._inner, self._store = inner, store
        self._heard: dict[str, tuple[bytes | None, float]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    @property
    def retries(self) -> Any:
        return self._inner.retries

    def _has_lost_a_worker(self, run: str) -> bool:
        """By this machine's clock alone, since a worker's may differ."""
        folder, now = keys.heartbeats(run), time.monotonic()
        for name in self._store.children(folder):
            last, _ = self._heard.get(name, (None, now))
            if last != _DONE and (beat := self._store.read_bytes(keys.under(folder, name))) != last:
                self._heard[name] = beat, now
        return any(beat != _DONE and now - at > _SILENCE_S for beat, at in self._heard.values())

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        def look() -> None:
            if self._has_lost_a_worker(plan_context.run_id):
                self._heard.clear()
                plan_context.log.error(f"A worker has been silent for {_SILENCE_S} s. Run again with `resume`.")
                signal.raise_signal(signal.SIGINT)

        with _repeating(look):
            yield from self._inner.execute(plan_context, execution_plan)
