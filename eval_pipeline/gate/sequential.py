"""A sequential test that a finite suite has few enough failing cases, judged in random order."""

import math
from dataclasses import dataclass

WRONG_PASS_CHANCE = 0.005
_TYPICAL_FAILING_SHARE = 0.02


@dataclass(frozen=True)
class SuiteTest:
    """Weighs "about 2% of cases fail" against "one more fails than is tolerated", on the hypergeometric.

    The ratio is a supermartingale for every suite that should fail, so it reaches 1/alpha with a
    chance of at most alpha, however often it is looked at.
    """

    cases: int
    tolerated: int

    def _log_chance(self, failing: int, seen: int, failed: int) -> float:
        clean, passed = self.cases - failing, seen - failed
        if failed > failing or passed > clean:
            return -math.inf
        return (
            math.lgamma(failing + 1)
            - math.lgamma(failing - failed + 1)
            + math.lgamma(clean + 1)
            - math.lgamma(clean - passed + 1)
        )

    def accepts(self, seen: int, failed: int) -> bool:
        if failed > self.tolerated:
            return False
        if failed + self.cases - seen <= self.tolerated:
            return True
        typical = min(self.tolerated, round(_TYPICAL_FAILING_SHARE * self.cases))
        # A little weight on a middling suite keeps the test alive once `typical` has been passed.
        middling = (typical + self.tolerated + 1) // 2
        null = self._log_chance(self.tolerated + 1, seen, failed)
        ratio = sum(
            weight * math.exp(min(50, self._log_chance(failing, seen, failed) - null))
            for weight, failing in ((0.8, typical), (0.2, middling))
        )
        return ratio >= 1 / WRONG_PASS_CHANCE

    def next_look(self, seen: int, failed: int) -> int:
        """How many cases must have been seen to accept, if no more fail."""
        return next((total for total in range(seen + 1, self.cases) if self.accepts(total, failed)), self.cases)
