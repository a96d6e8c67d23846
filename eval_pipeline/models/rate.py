"""Follows a limit that refills from moment to moment, by small cuts and slow growth."""

import math

_CUT, _GROWTH, _CATCH_UP_S = 0.92, 0.0004, 0.25
_BRIEF_S = 0.2
_RATE_AT_RANDOM = 5.0
"""Throttling that no slowing down cures must not stall a run."""


class Rate:
    def __init__(self) -> None:
        self.ceiling = self._per_second = math.inf
        self.next_at = self._sent_at = self._met_at = -math.inf
        self._accepted = 0
        self._refill, self._best_refill = math.inf, 0.0

    def sent(self, now: float) -> None:
        self._accepted += 1
        if self._per_second < math.inf:
            # Faster the longer it has gone well, to recover from a cut that went too far.
            haste = 1 + ((now - self._met_at) * min(1 / 6, max(self._per_second / 300, 1 / 60))) ** 2
            steps = max(1, 2 * min(now - self._sent_at, 10))
            self._per_second *= 1 + min(0.1, _GROWTH * haste * steps)
        self._sent_at = now
        self.next_at = max(self.next_at, now - _CATCH_UP_S) + 1 / min(self._per_second, self.ceiling)

    def refused(self) -> None:
        self._accepted -= 1

    def met_limit(self, now: float) -> None:
        """Between two moments at which a bucket was empty, just its refill got in."""
        seconds = max(now - self._met_at, 1e-3)
        self._refill = (max(0, self._accepted) + 1) / seconds
        self._best_refill = max(self._best_refill, (self._accepted - 2) / seconds)
        self._accepted, self._met_at, self.next_at = 0, now, max(self.next_at, now)

    def cut(self, refused_for_s: float) -> None:
        """A brief refusal at well under a rate that has been kept up is chance, and slowing down will not cure it."""
        if refused_for_s < _BRIEF_S and self._per_second < min(0.7 * self._best_refill, _RATE_AT_RANDOM):
            self._per_second = min(2 * self._per_second, _RATE_AT_RANDOM)
        else:
            least = min(self._per_second, _RATE_AT_RANDOM if refused_for_s < _BRIEF_S else 0.5 / refused_for_s)
            self._per_second = _CUT * max(min(self._per_second, self._refill), least)

    def lift(self) -> None:
        self._per_second = math.inf
