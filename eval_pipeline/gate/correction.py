"""What people's labels say of the trials that they did not read."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

_DRAWS = 4000
_JEFFREYS = 0.5
# The weakest of twenty real judges passes good transcripts 14 points more often than bad ones.
_LEAST_USEFUL_EDGE, _DOUBT_OF_AN_EDGE = 0.1, 0.15
_EDGE_OF_A_GOOD_JUDGE = 0.4


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """The ends of a 95% interval."""
    at_least: float
    """Exceeded 24 times in 25, or for a weak judge's measured errors, 39 in 40."""


class Stratum(NamedTuple):
    """Trials that the judges treated alike, of which people labelled a random sample."""

    size: int
    sampled: int
    bad: int
    """Of the sample."""
    known_good: int = 0
    known_bad: int = 0
    """Outside the sample. Such labels were not drawn at random, so they speak only for themselves."""

    def _within_what_is_known(self, unsampled_bad: Any) -> Any:
        return self.bad + np.clip(unsampled_bad, self.known_bad, self.size - self.sampled - self.known_good)

    def likely_bad(self) -> float:
        return float(self._within_what_is_known((self.size - self.sampled) * self.bad / max(1, self.sampled)))

    def draw_bad(self, rng: np.random.Generator, prior: float) -> Any:
        share = rng.beta(self.bad + prior, self.sampled - self.bad + prior, _DRAWS)
        return self._within_what_is_known(rng.binomial(self.size - self.sampled, share))


def _estimate(value: float, for_low: Any, for_high: Any) -> Estimate:
    low, at_least = (min(value, float(each)) for each in np.quantile(for_low, [0.025, 0.04], method="lower"))
    return Estimate(value, low, max(value, float(np.quantile(for_high, 0.975, method="higher"))), at_least)


def good_by_sample(strata: Sequence[Stratum]) -> Estimate:
    """How many trials are good. The interval closes as the sample nears the whole.

    The prior is uniform, which is cautious enough for a person who stops as soon as the interval clears.
    """
    rng, size = np.random.default_rng(0), sum(each.size for each in strata)
    good = size - sum(each.draw_bad(rng, prior=1) for each in strata)
    return _estimate(size - sum(each.likely_bad() for each in strata), good, good)


class Tally(NamedTuple):
    """What a judge made of one kind of transcript, as so many independent observations."""

    passed: float = 0
    failed: float = 0

    @property
    def share(self) -> float:
        return (self.passed + _JEFFREYS) / (self.passed + self.failed + 2 * _JEFFREYS)

    def draw_share(self, rng: np.random.Generator) -> Any:
        return rng.beta(self.passed + _JEFFREYS, self.failed + _JEFFREYS, _DRAWS)


class JudgeErrors(NamedTuple):
    on_good: Tally = Tally()
    on_bad: Tally = Tally()

    def is_no_better_than_chance(self) -> bool:
        """Only on evidence: a judge that has seen few bad transcripts gets the benefit of the doubt."""
        rng = np.random.default_rng(0)
        edge = self.on_good.draw_share(rng) - self.on_bad.draw_share(rng)
        return bool(np.mean(edge > _LEAST_USEFUL_EDGE) < _DOUBT_OF_AN_EDGE)


def _as_tally(passed: Any, failed: Any, rng: np.random.Generator) -> Tally:
    """The tally that would say as much as these uncertain counts do."""
    shares = rng.beta(passed + _JEFFREYS, failed + _JEFFREYS)
    mean = float(shares.mean())
    worth = mean * (1 - mean) / float(shares.var()) - 1
    return Tally(max(0, mean * worth - _JEFFREYS), max(0, (1 - mean) * worth - _JEFFREYS))


def measure_errors(passed: Sequence[Stratum], failed: Sequence[Stratum], independence: float) -> JudgeErrors:
    """From the strata of the judge's passes and failures. `independence` is under 1 where transcripts repeat."""
    rng = np.random.default_rng(0)

    def good_and_bad(strata: Sequence[Stratum]) -> tuple[Any, Any]:
        bad = sum(each.draw_bad(rng, _JEFFREYS) for each in strata)
        return (sum(each.size for each in strata) - bad) * independence, bad * independence

    (good_passed, bad_passed), (good_failed, bad_failed) = good_and_bad(passed), good_and_bad(failed)
    return JudgeErrors(_as_tally(good_passed, good_failed, rng), _as_tally(bad_passed, bad_failed, rng))


def pooled(measured: Iterable[JudgeErrors]) -> JudgeErrors:
    return JudgeErrors(*(Tally(*map(float, kind)) for kind in np.sum([JudgeErrors(), *measured], axis=0)))


def good_share_by_errors(passes: int, trials: int, independence: float, errors: JudgeErrors) -> Estimate:
    """The share of good trials at which a judge with these errors would pass so many (Rogan and Gladen)."""
    rng = np.random.default_rng(0)
    on_good, on_bad = errors.on_good.draw_share(rng), errors.on_bad.draw_share(rng)
    seen = Tally(passes * independence, (trials - passes) * independence).draw_share(rng)
    if (edge := errors.on_good.share - errors.on_bad.share) <= 0 or not (tells := on_good > on_bad).any():
        return Estimate(passes / trials, 0, 1, 0)
    shares = np.clip((seen - on_bad)[tells] / (on_good - on_bad)[tells], 0, 1)
    value = min(1.0, max(0.0, (passes / trials - errors.on_bad.share) / edge))
    # Where the judge may be unable to tell good from bad, nothing shows that any trial is good.
    estimate = _estimate(value, np.append(shares, np.zeros(_DRAWS - len(shares))), shares)
    return estimate if edge >= _EDGE_OF_A_GOOD_JUDGE else estimate._replace(at_least=estimate.low)
