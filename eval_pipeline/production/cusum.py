"""A sequential test that a failure rate has risen, and later that it has come back."""

import math
from typing import NamedTuple

from pydantic import BaseModel

# In nats. docs/performance.md gives the delay and the false alarm rate that follow from it.
_EVIDENCE_NEEDED = 7.3
_BLATANT = 12
_MEMORY = 20_000
# What is normal stops being learned while this much points to a rise, or the rise would be learned with it.
_SUSPICION = 2
_SESSIONS_TO_SETTLE, _WEIGHT_OF_THE_WORST = 250, 10
_WEEK_S = 7 * 86_400


class Hypotheses(NamedTuple):
    healthy: float
    """The least failure rate that counts as normal."""
    worst_healthy: float
    """The most that can, and what is assumed until more is known."""
    rise: float


class Cusum(BaseModel):
    evidence: float = 0
    alarmed: bool = False
    since_batch: int = 0
    """Where the present run of bad results began."""
    examples: list[str] = []
    seen: float = 0
    failures: float = 0
    normal: float | None = None
    this_week: float = 0
    failures_in_a_row: int = 0

    def _learned(self, hypotheses: Hypotheses) -> float:
        """It stays at `healthy` until clearly above it, so that a short unlucky history does not blunt the test."""
        weight = _WEIGHT_OF_THE_WORST * max(0, 1 - self.seen / _SESSIONS_TO_SETTLE)
        rate = (self.failures + weight * hypotheses.worst_healthy) / (self.seen + weight)
        if not weight and rate - 2 * math.sqrt(rate * (1 - rate) / self.seen) <= hypotheses.healthy:
            return hypotheses.healthy
        return max(hypotheses.healthy, min(rate, hypotheses.worst_healthy))

    def _needed(self, normal: float, hypotheses: Hypotheses) -> float:
        """More with more traffic, so that false alarms stay rare by the week, and where `normal` is a guess."""
        for_a_guess = 3 * min(1, 2 * (normal / hypotheses.healthy - 1) / 3)
        return max(_EVIDENCE_NEEDED + for_a_guess, math.log(1 + self.this_week) + 1 + for_a_guess / 2)

    def _is_blatant(self, hypotheses: Hypotheses) -> bool:
        """So many failures in a row that not even the worst healthy agent would have them. It needs no history."""
        surprise = -self.failures_in_a_row * math.log(max(0.1, hypotheses.worst_healthy))
        return surprise >= max(_BLATANT, math.log(1 + self.this_week) + 5)

    def let_time_pass(self, seconds: float) -> None:
        self.this_week *= math.exp(-max(0, seconds) / _WEEK_S)

    def observe(self, failure: float, hypotheses: Hypotheses, batch: int = 0, example: str = "") -> bool:
        """Take a result from 0 (fine) to 1 (failed). True when it raises the alarm."""
        if self.normal is None or (self.evidence <= _SUSPICION and not self.alarmed):
            self.normal = self._learned(hypotheses)
        normal, risen = self.normal, min(0.999, self.normal + hypotheses.rise)
        step = failure * math.log(risen / normal) + (1 - failure) * math.log((1 - risen) / (1 - normal))
        self.this_week += 1
        self.failures_in_a_row = self.failures_in_a_row + 1 if failure == 1 else 0
        if self.alarmed:
            self.evidence = max(0, self.evidence - step)
            if self.evidence >= _EVIDENCE_NEEDED:
                self.evidence, self.alarmed = 0, False
            return False
        if not self.evidence:
            self.since_batch, self.examples = batch, []
        if step > 0:
            self.examples = list(dict.fromkeys([*self.examples, example]))[-5:]
        fade = 1 - 1 / _MEMORY
        self.seen, self.failures = self.seen * fade + 1, self.failures * fade + failure
        self.evidence = max(0, self.evidence + step)
        if self.evidence >= self._needed(normal, hypotheses) or self._is_blatant(hypotheses):
            self.evidence, self.alarmed = 0, True
        return self.alarmed

    def raise_now(self, batch: int, example: str) -> None:
        """For what needs no statistics."""
        self.examples = [*self.examples, example][:5] if self.alarmed and self.since_batch == batch else [example]
        self.evidence, self.alarmed, self.since_batch = 0, True, batch
