"""When a judged layer passes, fails or needs review."""

from dataclasses import dataclass
from fractions import Fraction

from eval_pipeline.config.layers import Layer
from eval_pipeline.gate.bars import Table, against_both_bars, tally_rows
from eval_pipeline.gate.correction import Estimate
from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.judged_rates import JudgedLayer
from eval_pipeline.gate.opinions import as_judged, as_labelled, at_its_worst, by_people_alone
from eval_pipeline.gate.statistics import clears, mean_over_cases, pass_hat_k
from eval_pipeline.gate.verdict import JudgedResult, Outcome, Standing, strictest

# A judge's measured errors are too uncertain for a suite of usual size to show more than this.
_SLACK, _FLOOR = 0.10, 0.80
_OUTCOMES: dict[Standing, Outcome] = {
    "clear": "pass",
    "needs review": "inconclusive",
    "hangs on errors": "inconclusive",
    "failed by judges": "fail",
    "failed": "fail",
}


def _beats(rate: float, threshold: float) -> bool:
    return clears(Fraction(rate).limit_denominator(10**9), threshold)


def decided_by_sample(estimate: Estimate | None, threshold: float) -> Standing | None:
    if estimate and _beats(estimate.low, threshold):
        return "clear"
    return "failed" if estimate and not _beats(estimate.high, threshold) else None


def _is_strong_enough(estimate: Estimate, threshold: float) -> bool:
    """Above the threshold, surely within ten points of it, and surely above 80% unless the threshold is lower."""
    return estimate.value > threshold and estimate.at_least > max(threshold - _SLACK, min(threshold, _FLOOR))


@dataclass(frozen=True)
class Grounds:
    threshold: float
    without_judges: Outcome
    """Both bars, over the failures that code graders and people found."""
    with_every_failure: Outcome
    """Both bars, counting even those that people overruled, since overruling failures alone must not make a pass."""
    misses_the_rate: bool
    """With labels in place of judgments, and every error as a pass."""
    by_labels: Estimate | None
    by_errors: Estimate | None

    def standing(self) -> Standing:
        """Code graders and people are held to both bars, and the judges' unreviewed failures to the pass rate.

        People's sample of this evaluation decides once its interval is clear of the threshold. Short of that, no pass
        stands against an estimate that misses it.
        """
        if self.without_judges == "fail":
            return "failed"
        if standing := decided_by_sample(self.by_labels, self.threshold):
            return standing
        estimates = [each for each in (self.by_labels, self.by_errors) if each]
        if self._judges_fail_it():
            return "failed by judges"
        if self.without_judges == "inconclusive":
            return "hangs on errors"
        if any(not _beats(each.value, self.threshold) for each in estimates):
            return "needs review"
        if self.with_every_failure == "pass" or (self.by_errors and _is_strong_enough(self.by_errors, self.threshold)):
            return "clear"
        return "needs review" if self.with_every_failure == "fail" else "hangs on errors"

    def _judges_fail_it(self) -> bool:
        if self.by_errors:
            return not _beats(self.by_errors.high, self.threshold)
        return self.misses_the_rate and not self.by_labels

    def corrected(self) -> Estimate | None:
        """The one to show: that which decides, or else that which stands in the way, or else the tighter."""
        if decided_by_sample(self.by_labels, self.threshold):
            return self.by_labels
        estimates = filter(None, [self.by_labels, self.by_errors])
        return min(estimates, key=lambda each: (_beats(each.value, self.threshold), each.high - each.low), default=None)


def decide_judged(name: str, layer: Layer, evidence: Evidence, draw: Draw) -> tuple[Outcome, JudgedResult | None]:
    raw, labelled, harshest, confirmed = (
        evidence.weighed(weighing).layer_statuses(name)
        for weighing in (as_judged, as_labelled, at_its_worst, by_people_alone)
    )
    judged, without_judges = JudgedLayer.of(name, evidence), against_both_bars(name, layer, evidence, confirmed)
    if not judged.hanging and harshest == confirmed:
        return without_judges, None

    def figure(table: Table, k: int, errors_pass: bool = False) -> Fraction:
        rows = (table[case_id] for case_id in judged.case_ids)
        return mean_over_cases(pass_hat_k, tally_rows(rows, errors_pass=errors_pass), k)

    grounds = Grounds(
        layer.threshold,
        without_judges,
        with_every_failure="fail"
        if name in evidence.by_rate_alone
        else against_both_bars(name, layer, evidence, harshest),
        misses_the_rate=not clears(figure(labelled, 1, errors_pass=True), layer.threshold),
        by_labels=judged.by_labels(draw),
        by_errors=judged.by_measured_errors(draw, evidence.reference.measured.get(name)),
    )
    standing, corrected = grounds.standing(), grounds.corrected()
    read = {each.subject: each for stratum in judged.strata(draw) for each in stratum if each.by_people}
    return strictest([without_judges, _OUTCOMES[standing]]), JudgedResult(
        standing=standing,
        raw_rate=float(figure(raw, 1)),
        corrected_rate=corrected.value if corrected else None,
        corrected_interval=(corrected.low, corrected.high) if corrected else None,
        corrected_by=None if corrected is None else "labels" if corrected is grounds.by_labels else "measured errors",
        decided_by_labels=bool(decided_by_sample(grounds.by_labels, layer.threshold)),
        labelled=len(read),
        overruled=sum(each.by_people[name] != each.by_judges[name] for each in read.values()),
        confirmed_pass_k={k: float(figure(confirmed, k)) for k in range(1, evidence.rules.trials + 1)},
    )
