"""Whether pass rates changed by more than chance. The interval and the p-value come from one test, so they agree."""

import math
from collections.abc import Collection, Mapping
from fractions import Fraction
from statistics import NormalDist, fmean

from pydantic import BaseModel

from eval_pipeline.gate.scorecard import Marks, decided
from eval_pipeline.gate.statistics import Interval, Tally

WHOLE_TRIALS = "all layers"
LayerMarks = Mapping[str, Mapping[str, Marks]]
"""By case, and then by layer."""
_Pairs = tuple[tuple[Tally, Tally], ...]
_NORMAL = NormalDist()


class LayerChange(BaseModel):
    cases: int
    before: float
    after: float
    difference: float
    interval: Interval
    better: int
    worse: int
    p_value: float
    """Two-sided. It and the 95% interval allow for the number of rows that were tested."""

    @property
    def is_worse(self) -> bool:
        return self.interval[1] < 0


def _tally(marks: Marks) -> Tally:
    return marks.count("p"), len(decided(marks))


def _across(layers: Mapping[str, Marks], names: Collection[str]) -> Marks:
    return "".join(min(trial, key="fepn".index) for trial in zip(*(layers[name] for name in names), strict=True))


def _pairs(before: LayerMarks, after: LayerMarks, names: Collection[str]) -> _Pairs:
    """Each case's tallies over those of these layers that it faced both times."""
    found = []
    for case_id in sorted(before.keys() & after.keys()):
        shared = [name for name in names if name in before[case_id] and name in after[case_id]]
        found.append((_tally(_across(before[case_id], shared)), _tally(_across(after[case_id], shared))))
    return tuple((old, new) for old, new in found if old[1] and new[1])


def _noise(old: Tally, new: Tally, judged: bool) -> tuple[float, float]:
    """The variance that chance gives a case's difference, and half the least step by which it can move.

    If nothing changed, any of its trials could have been in either run. But identical transcripts share one judgment,
    so under a judge only the two runs could have been swapped.
    """
    if judged:
        size = abs(new[0] / new[1] - old[0] / old[1])
        return size**2, size
    trials, step = old[1] + new[1], 1 / old[1] + 1 / new[1]
    rate = (old[0] + new[0]) / trials
    return rate * (1 - rate) * trials / (trials - 1) * step, step / 2


def _change(pairs: _Pairs, judged: bool, tests: int) -> LayerChange:
    """A permutation test within each case, by its normal approximation with a correction for continuity."""
    steps = [Fraction(*new) - Fraction(*old) for old, new in pairs]
    noise = [each for old, new in pairs if (each := _noise(old, new, judged))[0]]
    total, spread = float(sum(steps)), math.sqrt(sum(variance for variance, _ in noise))
    half_step = fmean(half for _, half in noise) if noise else 0
    reach = half_step + spread * _NORMAL.inv_cdf(1 - 0.025 / tests)
    before = fmean(passes / trials for (passes, trials), _ in pairs)
    return LayerChange(
        cases=len(pairs),
        before=before,
        after=fmean(passes / trials for _, (passes, trials) in pairs),
        difference=total / len(pairs),
        interval=(max(-1, (total - reach) / len(pairs)), min(1, (total + reach) / len(pairs))),
        better=sum(step > 0 for step in steps),
        worse=sum(step < 0 for step in steps),
        p_value=min(1, 2 * tests * _NORMAL.cdf((half_step - abs(total)) / spread)) if spread else 1,
    )


def layer_changes(
    before: LayerMarks, after: LayerMarks, layers: Collection[str], judged: Collection[str]
) -> dict[str, LayerChange]:
    """Each layer's change, and that of whole trials if it is not simply one of theirs."""
    rows = {name: (_pairs(before, after, [name]), name in judged) for name in layers}
    whole = _pairs(before, after, layers)
    if all(whole != pairs for pairs, _ in rows.values()):
        rows[WHOLE_TRIALS] = whole, any(name in judged for name in layers)
    varied = {pairs for pairs, _ in rows.values() if any(0 < old[0] + new[0] < old[1] + new[1] for old, new in pairs)}
    return {name: _change(pairs, is_judged, len(varied) or 1) for name, (pairs, is_judged) in rows.items() if pairs}
