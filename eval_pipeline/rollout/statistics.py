"""The tests behind the shadow and A/B stages. Each may be looked at as often as you like."""

import math
from typing import Literal, NamedTuple

from eval_pipeline.gate.statistics import Interval

Finding = Literal["not worse", "worse", "undecided"]
_PAIRED_ODDS = 99
_FEWEST_PAIRS = 20
_ALPHA_PER_ARM = 0.025
_WRONG_SPLIT_ODDS = 1000


class Counts(NamedTuple):
    passes: int
    total: int


def paired_test(better: int, worse: int, pairs: int, max_drop: float) -> Finding:
    """Wald's test of no change against twice the allowed drop, so that its tipping point is that drop."""
    if pairs < _FEWEST_PAIRS:
        return "undecided"
    change = (better - worse) / pairs
    # A few imagined disagreements stop a lucky start from looking certain.
    variance = (better + worse + 4) / pairs - change**2
    log_odds = pairs * 2 * max_drop * (change + max_drop) / variance
    return "undecided" if abs(log_odds) < math.log(_PAIRED_ODDS) else "not worse" if log_odds > 0 else "worse"


def _evidence_against(rate: float, counts: Counts) -> float:
    """The log of a beta-binomial mixture martingale, which Ville's inequality bounds for all time."""
    passes, failures = counts.passes, counts.total - counts.passes
    mixture = (
        math.lgamma(passes + 0.5) + math.lgamma(failures + 0.5) - math.lgamma(counts.total + 1) - math.log(math.pi)
    )
    return mixture - passes * math.log(rate) - failures * math.log1p(-rate)


def confidence_sequence(counts: Counts) -> Interval:
    from scipy.optimize import brentq

    def excess(rate: float) -> float:
        return _evidence_against(rate, counts) + math.log(_ALPHA_PER_ARM)

    edge = 1e-12
    seen = min(1 - edge, max(edge, counts.passes / max(1, counts.total)))
    low, high = (float(brentq(excess, end, seen)) if excess(end) > 0 else round(end) for end in (edge, 1 - edge))
    return low, high


def two_arm_test(candidate: Counts, live: Counts, max_drop: float) -> Finding:
    (new_low, new_high), (old_low, old_high) = confidence_sequence(candidate), confidence_sequence(live)
    return "worse" if new_high < old_low else "not worse" if new_low > old_high - max_drop else "undecided"


def is_wrong_split(candidate_users: int, all_users: int, share: float) -> bool:
    return _evidence_against(share, Counts(candidate_users, all_users)) > math.log(_WRONG_SPLIT_ODDS)
