"""When a case that was sound is broken, and when more trials must decide that."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from eval_pipeline.gate.scorecard import Marks, decided
from eval_pipeline.gate.statistics import Tally

ROUND, MOST_FURTHER_TRIALS = 5, 15
_FALSE_ALARMS = 0.01
"""At one look, over the whole suite, if every case that varies is as misleading as a case can be."""
_NEVER_PASSING = 5
_RATES = np.linspace(0, 1, 501)


def is_clean(marks: Marks) -> bool:
    return set(marks) == {"p"}


def is_sound(marks: Marks) -> bool:
    """It passed four trials in five or more, so that one slip in the earlier run does not leave a case unwatched."""
    return "p" in marks and 5 * marks.count("p") >= 4 * len(marks)


def count_varying(pairs: Iterable[tuple[Marks, Marks]]) -> int:
    """The cases that could look broken by luck: all but those that went one way in every trial of both runs."""
    return sum(set(decided(before) + now) not in ({"p"}, {"f"}) for before, now in pairs)


@cache
def _by_luck(before: Tally, now: Tally) -> float:
    """The greatest chance, at any steady pass rate, of so many passes before and so few now."""
    from scipy.special import bdtr, bdtrc

    return float((bdtrc(before[0] - 1, before[1], _RATES) * bdtr(*now, _RATES)).max())


class SoundCase(NamedTuple):
    before: Marks
    varying_cases: int
    most_trials: int

    def failures_that_break(self, trials: int) -> int:
        """Most trials, and more than luck would give any case of the suite. It may be more than `trials`.

        When no more can be run, a clean case that has never passed in five or more is broken whatever luck might do.
        """
        before = self.before.count("p"), len(self.before)

        def beats_luck(failures: int) -> bool:
            return _by_luck(before, (trials - failures, trials)) * max(1, self.varying_cases) <= _FALSE_ALARMS

        needed = bisect_left(range(trials + 1), True, trials // 2 + 1, key=beats_luck)
        is_the_last_look = trials >= max(self.most_trials, _NEVER_PASSING)
        return min(needed, trials) if is_the_last_look and is_clean(self.before) else needed

    def is_broken(self, marks: Marks) -> bool:
        return "f" in marks and marks.count("f") >= self.failures_that_break(len(marks))

    def is_in_doubt(self, marks: Marks) -> bool:
        """The trials that remain could show it broken, and it has not passed about half of those so far.

        A case that slipped before as well must have passed at most one in five.
        """
        passes, left = marks.count("p"), self.most_trials - len(marks)
        others = len(marks) - passes
        looks_bad = others >= (passes - 1 if is_clean(self.before) else 4 * passes)
        if not others or not looks_bad or left <= 0 or self.is_broken(marks):
            return False
        return others + left >= self.failures_that_break(self.most_trials)
