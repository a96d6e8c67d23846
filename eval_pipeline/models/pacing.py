"""Finds a provider's quota from its throttling, and keeps requests just under it."""

import asyncio
import math
import random
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

from eval_pipeline.errors import InfrastructureError, describe
from eval_pipeline.models.faults import Fault, classify
from eval_pipeline.models.meter import current_meter

# Below this, each request's own backoff takes over: throttling at random must not stall a run.
_SLOWEST_RATE = 5.0
_CUT = 0.92
_GROWTH_PER_REQUEST = 0.02
_CATCH_UP_S = 0.25
_ATTEMPTS_WHEN_UNAVAILABLE = 7
_MOST_ATTEMPTS = 40


class Pacer:
    """Unlimited until the first throttle; from then on, slow growth and small cuts around the quota.

    Several processes that share a quota each settle on a share of it, with no need to talk.
    """

    def __init__(self, retry_for_s: float = 90) -> None:
        self._ceiling = self._rate = math.inf
        self._retry_for_s = retry_for_s
        self._lock = threading.Lock()
        self._queue: deque[Future[None]] = deque()
        self._recent: deque[float] = deque(maxlen=2000)
        self._next_at = self._cut_at = 0.0
        self._refused_since: float | None = None

    def limit(self, ceiling: float | None) -> None:
        with self._lock:
            self._ceiling = min(self._ceiling, ceiling or math.inf)
            self._rate = min(self._rate, self._ceiling)

    def _take_turn(self, now: float) -> None:
        self._next_at = max(self._next_at, now - _CATCH_UP_S) + 1 / self._rate
        self._recent.append(now)

    def _down(self) -> bool:
        return self._refused_since is not None and time.monotonic() - self._refused_since > self._retry_for_s

    def _release_queue(self) -> None:
        while True:
            time.sleep(max(0.0, self._next_at - time.monotonic()))
            with self._lock:
                now = time.monotonic()
                if not self._down():
                    self._take_turn(now)
                # Growth speeds up with time since the last cut, to recover from a long pause.
                growth = min(1.0, _GROWTH_PER_REQUEST * (1 + ((now - self._cut_at) / 6) ** 2))
                self._rate = min(self._ceiling, self._rate + growth)
                waiter = self._queue.popleft()
                if waiter.set_running_or_notify_cancel():
                    waiter.set_result(None)
                if not self._queue:
                    return

    def reserve(self) -> Future[None] | None:
        """None if a request may go now, or else a future for when it may."""
        with self._lock:
            now = time.monotonic()
            if not self._queue and now >= self._next_at:
                self._take_turn(now)
                return None
            waiter: Future[None] = Future()
            self._queue.append(waiter)
            if len(self._queue) == 1:
                threading.Thread(target=self._release_queue, daemon=True).start()
            return waiter

    def refused(self, sent_at: float, throttled: bool) -> None:
        self._refused_since = self._refused_since or sent_at
        if throttled:
            self._throttled(sent_at)

    def answered(self) -> None:
        self._refused_since = None

    def _throttled(self, sent_at: float) -> None:
        with self._lock:
            now = time.monotonic()
            # Requests sent before the last cut say nothing about the rate since.
            if sent_at >= self._cut_at:
                sent_last_second = sum(now - at < 1 for at in self._recent)
                self._rate = min(self._ceiling, max(_SLOWEST_RATE, min(self._rate, sent_last_second) * _CUT))
                self._cut_at = now
                self._next_at = max(self._next_at, now)

    async def call[T](
        self, request: Callable[[], Awaitable[T]], fault_of: Callable[[BaseException], Fault | None] = classify
    ) -> T:
        """The only layer of retries. Waits and failed attempts are kept off the caller's meter."""
        meter = current_meter()
        attempts = dict.fromkeys(Fault, 0)
        while True:
            with meter.waiting():
                if waiter := self.reserve():
                    await asyncio.wrap_future(waiter)
            if meter.abandoned:
                raise InfrastructureError("the work was abandoned")
            sent_at = time.monotonic()
            try:
                result = await request()
            except Exception as error:
                fault = fault_of(error)
                if fault is None:
                    raise
                meter.excuse(time.monotonic() - sent_at)
                attempts[fault] += 1
                self.refused(sent_at, fault is Fault.THROTTLED)
                allowed = {Fault.THROTTLED: _MOST_ATTEMPTS, Fault.UNAVAILABLE: _ATTEMPTS_WHEN_UNAVAILABLE}
                if attempts[fault] >= allowed.get(fault, 1) or self._down():
                    raise InfrastructureError(describe(error)) from error
                with meter.waiting():
                    await asyncio.sleep(random.uniform(0.5, 1) * min(15, 0.1 * 2 ** attempts[fault]))
            else:
                self.answered()
                return result
