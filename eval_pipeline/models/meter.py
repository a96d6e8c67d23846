"""Collects the model calls and waits of one piece of work, wherever in its call stack they happen."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from eval_pipeline.models.usage import Usage


class Urgency(IntEnum):
    """Whose calls go first under a quota."""

    CACHED = 0
    """It reads what an earlier call left in the provider's cache, which will not keep."""
    USUAL = 1
    JUDGE = 2
    """After the agent's, or a stream of small requests would never leave room for one that reserves much."""


class Meter:
    def __init__(self, max_calls: int | None = None, urgency: Urgency = Urgency.USUAL) -> None:
        self.place = (urgency, time.monotonic())
        self.max_calls = max_calls
        self.calls: list[Usage] = []
        self.abandoned = False
        """Set when nobody wants the result any more, so that no further call is paid for."""
        self._lock = threading.Lock()
        self._started = time.monotonic()
        self._waiters = 0
        self._waiting_since = 0.0

    def elapsed(self) -> float:
        """Seconds of work, leaving out queueing and throttle waits."""
        with self._lock:
            return (self._waiting_since if self._waiters else time.monotonic()) - self._started

    def excuse(self, seconds: float) -> None:
        with self._lock:
            if not self._waiters:
                self._started += seconds

    @contextmanager
    def waiting(self) -> Iterator[None]:
        with self._lock:
            if not self._waiters:
                self._waiting_since = time.monotonic()
            self._waiters += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiters -= 1
                if not self._waiters:
                    self._started += time.monotonic() - self._waiting_since

    @contextmanager
    def active(self) -> Iterator["Meter"]:
        token = CURRENT_METER.set(self)
        try:
            yield self
        finally:
            CURRENT_METER.reset(token)


CURRENT_METER: ContextVar[Meter | None] = ContextVar("meter", default=None)


def current_meter() -> Meter:
    return CURRENT_METER.get() or Meter()
