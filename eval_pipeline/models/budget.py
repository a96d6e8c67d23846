"""Stops work from starting once the money is gone."""

import threading


class Budget:
    def __init__(self, limit_usd: float | None) -> None:
        self._limit = limit_usd
        self._changed = threading.Condition()
        self._running = 0
        self._dearest: float | None = None
        self.spent = 0.0

    def _has_room(self, limit: float) -> bool:
        # Work under way is costed at the dearest piece so far, so concurrency cannot overshoot far.
        fits = self._dearest is not None and self.spent + (self._running + 1) * self._dearest <= limit
        return fits or not self._running or self.spent >= limit

    def admit(self) -> bool:
        """Wait for room to start one piece of work, which must then be settled. False if the money is gone."""
        if (limit := self._limit) is None:
            return True
        with self._changed:
            self._changed.wait_for(lambda: self._has_room(limit))
            if self.spent >= limit:
                return False
            self._running += 1
            return True

    def charge(self, cost_usd: float) -> None:
        """For an attempt that is made again, within a piece of work that is still running."""
        with self._changed:
            self.spent += cost_usd

    def settle(self, cost_usd: float) -> None:
        if self._limit is not None:
            with self._changed:
                self._running -= 1
                self.spent += cost_usd
                self._dearest = max(self._dearest or 0.0, cost_usd)
                self._changed.notify_all()
