"""Queues requests so that they keep within a quota, and retries those that fail for no fault of their own."""

import asyncio
import heapq
import itertools
import math
import random
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import NamedTuple

from eval_pipeline.common.errors import InfrastructureError, describe
from eval_pipeline.models.faults import Fault, classify, limit_named
from eval_pipeline.models.meter import current_meter
from eval_pipeline.models.quota import Kind, Quota, Sent

_ATTEMPTS = {Fault.THROTTLED: 40, Fault.UNAVAILABLE: 7}


class Outcome(NamedTuple):
    tokens: int = 0
    refused: bool = False
    throttled: bool = False
    named: Kind | None = None


class Pacer:
    """Unlimited until the first throttle. Processes that share a quota each settle on a share, with no need to talk."""

    def __init__(self, retry_for_s: float = 90, at_first: float = math.inf) -> None:
        """`at_first` requests may be out at once, and each answer allows one more, so a small quota is met gently."""
        self._retry_for_s, self._allowed, self._slots = retry_for_s, at_first, math.inf
        self._quota = Quota()
        self._changed = threading.Condition()
        self._queue: list[tuple[tuple[float, ...], int, int, Future[int]]] = []
        self._out: dict[int, Sent] = {}
        self._numbers = itertools.count()
        self._releasing = False
        self._refused_since: float | None = None

    def limit(self, rate: float | None = None, slots: int | None = None) -> None:
        with self._changed:
            self._quota.rate.ceiling = min(self._quota.rate.ceiling, rate or math.inf)
            self._slots = min(self._slots, slots or math.inf)

    def _down(self) -> bool:
        return self._refused_since is not None and time.monotonic() - self._refused_since > self._retry_for_s

    def _release(self) -> float | None:
        """Lets go all that may, in order. Returns how long the next must wait, or None if it waits for a reply."""
        while self._queue:
            *_, tokens, waiter = self._queue[0]
            now = time.monotonic()
            if not waiter.cancelled():
                if len(self._out) >= min(self._allowed, self._slots):
                    return None
                if (wait := self._quota.wait_for(tokens, now)) and not self._down():
                    return min(wait, self._retry_for_s)
            heapq.heappop(self._queue)
            if waiter.set_running_or_notify_cancel():
                self._out[ticket := next(self._numbers)] = self._quota.send(tokens, now)
                waiter.set_result(ticket)
        return None

    def _keep_releasing(self) -> None:
        with self._changed:
            while (wait := self._release()) or self._queue:
                self._changed.wait(wait)
            self._releasing = False

    def reserve(self, tokens: int, place: tuple[float, ...]) -> Future[int]:
        """A ticket, once the request may go. It must then be given to `finish`. The lowest `place` goes first."""
        waiter: Future[int] = Future()
        with self._changed:
            heapq.heappush(self._queue, (place, next(self._numbers), tokens, waiter))
            self._release()
            if self._queue and not self._releasing:
                self._releasing = True
                threading.Thread(target=self._keep_releasing, daemon=True).start()
            elif self._queue and self._queue[0][-1] is waiter:
                self._changed.notify()
        return waiter

    def finish(self, ticket: int, outcome: Outcome) -> None:
        with self._changed:
            if (sent := self._out.pop(ticket, None)) is None:
                return
            self._note(outcome)
            if outcome.throttled:
                self._quota.refused(sent, time.monotonic(), outcome.named)
            else:
                self._allowed += 1
                self._quota.answered(sent, outcome.tokens)
            self._changed.notify()

    def _note(self, outcome: Outcome) -> None:
        self._refused_since = (self._refused_since or time.monotonic()) if outcome.refused else None

    async def _take_turn(self, tokens: int) -> int:
        meter = current_meter()
        with meter.waiting():
            waiter = self.reserve(tokens, meter.place)
            try:
                return waiter.result() if waiter.done() else await asyncio.wrap_future(waiter)
            except BaseException:
                if not waiter.cancel():
                    waiter.add_done_callback(lambda granted: self.finish(granted.result(), Outcome()))
                raise

    async def call[T](
        self,
        request: Callable[[], Awaitable[T]],
        fault_of: Callable[[BaseException], Fault | None] = classify,
        tokens: int = 0,
        tokens_used: Callable[[T], int] = lambda _: 0,
    ) -> T:
        """The only layer of retries. Waits and failed attempts are kept off the caller's meter."""
        meter, attempts = current_meter(), dict.fromkeys(Fault, 0)
        while True:
            ticket, outcome, sent_at = await self._take_turn(tokens), Outcome(), time.monotonic()
            try:
                if meter.abandoned:
                    raise InfrastructureError("the work was abandoned")
                outcome = Outcome(tokens_used(result := await request()))
                return result
            except Exception as error:
                if (fault := fault_of(error)) is None:
                    raise
                meter.excuse(time.monotonic() - sent_at)
                outcome = Outcome(0, True, fault is Fault.THROTTLED, limit_named(error))
                attempts[fault] += 1
                if attempts[fault] >= _ATTEMPTS.get(fault, 1) or self._down():
                    raise InfrastructureError(describe(error)) from error
            finally:
                self.finish(ticket, outcome)
            if fault is not Fault.THROTTLED:
                with meter.waiting():
                    await asyncio.sleep(random.uniform(0.5, 1) * 0.1 * 2 ** attempts[fault])
