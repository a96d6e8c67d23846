"""When a sample of the cases settles a judged layer by its rate, though pass^k is out of reach."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist, fmean, variance
from typing import Literal

from eval_pipeline.config.layers import Layer
from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.judged_rule import decide_judged
from eval_pipeline.gate.sequential import SuiteTest
from eval_pipeline.gate.statistics import tolerated_failures
from eval_pipeline.grading.grade import Status

Outlook = Literal["clear", "needs review", "open"]
"""What judging the rest would almost surely give. If it is open, that is one of the other two."""

_CHANCE_AT_A_LOOK = 0.002
_Z = NormalDist().inv_cdf(1 - _CHANCE_AT_A_LOOK)


def size_at_next_look(seen: int) -> int:
    return seen + max(6, seen // 10)


def _lowest_rate(sample: Sequence[float], unseen: int, others: Sequence[float]) -> float:
    """Of all the cases. A judge's errors cluster in a case, so it is cases that are taken as independent."""
    error = math.sqrt(variance(sample) * (unseen + unseen**2 / len(sample)))
    return (sum(others) + sum(sample) + unseen * fmean(sample) - _Z * error) / (len(others) + len(sample) + unseen)


def _surely_misses_pass_k(test: SuiteTest, seen: int, failed: int) -> bool:
    from scipy.stats import hypergeom

    return failed > test.tolerated or bool(
        hypergeom.sf(failed - 1, test.cases, test.tolerated, seen) <= _CHANCE_AT_A_LOOK
    )


class RateSample:
    """`seen` and `unseen` are the cases of a random order that the layer's judges have and have not been given."""

    def __init__(self, name: str, layer: Layer, evidence: Evidence, seen: Sequence[str], unseen: Sequence[str]) -> None:
        self._name, self._layer, self._seen, self._unseen = name, layer, seen, unseen
        self._evidence = replace(evidence, unsampled={name: frozenset(unseen)}, by_rate_alone=frozenset([name]))

    def outlook(self, test: SuiteTest) -> Outlook | None:
        evidence, layer, table = self._evidence, self._layer, self._evidence.layer_statuses(self._name)
        rates = {case_id: row.count(Status.PASS) / len(row) for case_id, row in table.items()}
        sample = [rates.pop(case_id) for case_id in self._seen]
        others = [rate for case_id, rate in rates.items() if case_id not in evidence.unsampled[self._name]]
        # Enough to have met one case that fails outright, if there were too many of those.
        outright = SuiteTest(test.cases, tolerated_failures(len(table), layer.threshold))
        if len(sample) < max(2, outright.next_look(0, 0)) or any(Status.ERROR in row for row in table.values()):
            return None
        _, judged = decide_judged(self._name, layer, evidence, Draw.of(evidence))
        if judged is None:
            return None
        lowest = _lowest_rate(sample, len(self._unseen), others)
        margin = max(0, fmean([*sample, *others]) - lowest)
        if judged.standing == "clear" and judged.corrected_rate and judged.corrected_interval:
            if judged.decided_by_labels:
                return "clear" if judged.corrected_interval[0] - margin > layer.threshold else None
            errors = evidence.reference.measured[self._name].errors
            informs = max(0.01, errors.on_good.share - errors.on_bad.share)
            return "clear" if judged.corrected_rate - margin / informs > layer.threshold else None
        # Once people or measurements have a say, more cases could yet clear it.
        unaided = judged.corrected_by is None and judged.standing == "needs review" and lowest > layer.threshold
        if not unaided:
            return None
        return "needs review" if _surely_misses_pass_k(test, len(sample), sum(rate < 1 for rate in sample)) else "open"
