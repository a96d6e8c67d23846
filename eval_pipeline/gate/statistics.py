"""pass^k, pass@k and their intervals."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction

import numpy as np

Tally = tuple[int, int]
"""A case's passes and trials."""
Interval = tuple[float, float]
_RESAMPLES = 4000


def pass_hat_k(passes: int, trials: int, k: int) -> Fraction:
    """The chance that k trials drawn from these all pass."""
    return Fraction(math.comb(passes, k), math.comb(trials, k))


def pass_at_k(passes: int, trials: int, k: int) -> Fraction:
    """The chance that at least one of k trials drawn from these passes."""
    return 1 - pass_hat_k(trials - passes, trials, k)


def mean_over_cases(figure: Callable[[int, int, int], Fraction], tallies: Mapping[Tally, int], k: int) -> Fraction:
    return sum((figure(*tally, k) * cases for tally, cases in tallies.items()), Fraction()) / sum(tallies.values())


def clears(figure: Fraction, threshold: float) -> bool:
    """Strictly above, in exact arithmetic. Nothing is above 1, so that threshold asks for every trial."""
    return figure == 1 or figure > Fraction(str(threshold))


def tolerated_failures(cases: int, threshold: float) -> int:
    """The most cases that may fail outright while the layer still clears the threshold."""
    return max(0, math.ceil(cases * (1 - Fraction(str(threshold)))) - 1)


def case_interval(values: Iterable[float], bounds: Interval = (0.0, 1.0)) -> Interval:
    """A 95% interval for a mean over cases, by resampling the cases."""
    counts = Counter(values)
    cases, distinct = counts.total(), sorted(counts)
    draws = np.random.default_rng(0).multinomial(cases, [counts[value] / cases for value in distinct], _RESAMPLES)
    low, high = np.quantile(draws @ np.array(distinct) / cases, [0.025, 0.975])
    # Resampling cannot see a kind of case that the suite happened to miss, and would give 20 clean
    # cases an interval of no width. Allow for as large a share of such cases as could go unseen.
    unseen = 1 - 0.025 ** (1 / cases)
    mean = sum(value * count for value, count in counts.items()) / cases
    return min(float(low), mean - unseen * (mean - bounds[0])), max(float(high), mean + unseen * (bounds[1] - mean))


def demonstrated_rate(clean: int, cases: int) -> float:
    """The share of clean cases shown with 95% confidence: a one-sided Clopper-Pearson bound."""
    from scipy.special import betaincinv

    return float(betaincinv(clean, cases - clean + 1, 0.05)) if clean else 0.0


def clean_cases_needed(threshold: float) -> int | None:
    return math.floor(math.log(0.05) / math.log(threshold)) + 1 if 0 < threshold < 1 else None


def percentile(values: Iterable[float], share: float) -> float:
    """Nearest rank, so the result is always a value that was seen."""
    ordered = sorted(values)
    return ordered[max(0, math.ceil(Fraction(str(share)) * len(ordered)) - 1)]


def sign_test(better: int, worse: int) -> float:
    """The exact two-sided p-value."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(better, worse), better + worse, 0.5)))
