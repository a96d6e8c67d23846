"""A sequential test that a failure rate has risen, and later that it has come back."""

import math
from typing import NamedTuple

from pydantic import BaseModel

# In nats. docs/performance.md gives the delay and the false alarm rate that follow from it.
_EVIDENCE_NEEDED = 7.3
_MEMORY = 20_000


class Hypotheses(NamedTuple):
    healthy: float
    """The failure rate that is assumed until more is known."""
    worst_healthy: float
    """The most that can come to count as normal."""
    rise: float


class Cusum(BaseModel):
    evidence: float = 0
    alarmed: bool = False
    since_batch: int = 0
    """Where the present run of bad results began."""
    examples: list[str] = []
    seen: float = 0
    failures: float = 0

    def _normal_rate(self, hypotheses: Hypotheses) -> float:
        """A lower bound, so that a short unlucky history does not blunt the test."""
        rate = self.failures / self.seen if self.seen else 0
        learned = rate - 2 * math.sqrt(rate * (1 - rate) / (self.seen + 1)) if self.seen >= 200 else 0
        return max(hypotheses.healthy, min(learned, hypotheses.worst_healthy))

    def observe(self, failure: float, hypotheses: Hypotheses, batch: int = 0, example: str = "") -> bool:
        """Take a result from 0 (fine) to 1 (failed). True when it raises the alarm."""
        normal = self._normal_rate(hypotheses)
        risen = min(0.999, normal + hypotheses.rise)
        step = failure * math.log(risen / normal) + (1 - failure) * math.log((1 - risen) / (1 - normal))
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
        if self.evidence >= _EVIDENCE_NEEDED:
            self.evidence, self.alarmed = 0, True
        return self.alarmed
