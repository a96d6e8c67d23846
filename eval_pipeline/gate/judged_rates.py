"""A judged layer's pass rate, corrected for the judge's errors."""

from dataclasses import dataclass

from eval_pipeline.gate.bars import counted_cases
from eval_pipeline.gate.correction import Estimate, good_by_sample, good_share_by_errors
from eval_pipeline.gate.draw import Draw, JudgedTrial, independence
from eval_pipeline.gate.evidence import Evidence, worst
from eval_pipeline.gate.opinions import MeasuredLayer, at_its_worst, is_opinion
from eval_pipeline.grading.grade import Status
from eval_pipeline.transcript import TrialKey

_LEAST_SHARE_MEASURED = 0.8


@dataclass(frozen=True)
class JudgedLayer:
    """A layer's trials, split into those that hang on the judges' opinions and the rest."""

    name: str
    case_ids: list[str]
    hanging: frozenset[TrialKey]
    passes: int
    errors: int
    trials: int

    @classmethod
    def of(cls, name: str, evidence: Evidence) -> JudgedLayer:
        hanging, others = set(), []
        case_ids = list(counted_cases(name, evidence, evidence.weighed(at_its_worst).layer_statuses(name)))
        for case_id in case_ids:
            checks = [check for check in evidence.checklists[case_id].checks if check.layer == name]
            for key in ((case_id, trial) for trial in evidence.planned_trials(case_id)):
                found = list(zip(checks, evidence.findings(key, checks), strict=True))
                by_code = worst(finding.status for check, finding in found if not is_opinion(check, finding))
                if by_code in (Status.PASS, Status.NOT_APPLICABLE) and any(is_opinion(*each) for each in found):
                    hanging.add(key)
                else:
                    others.append(by_code)
        passes, failures = others.count(Status.PASS), others.count(Status.FAIL)
        return cls(
            name, case_ids, frozenset(hanging), passes, len(others) - passes - failures, len(others) + len(hanging)
        )

    def strata(self, draw: Draw) -> list[list[JudgedTrial]]:
        own = ([each for each in stratum if each.key in self.hanging] for stratum in draw.strata)
        return [stratum for stratum in own if stratum]

    def _rate(self, good: Estimate) -> Estimate:
        """Errors count as failures, except at the interval's upper end."""
        counts = good._replace(high=good.high + self.errors)
        return Estimate(*((self.passes + count) / self.trials for count in counts))

    def by_labels(self, draw: Draw) -> Estimate | None:
        """None until both the judges' passes and their failures have been sampled."""
        strata = [draw.counts(stratum, self.name) for stratum in self.strata(draw)]
        return self._rate(good_by_sample(strata)) if strata and all(each.sampled for each in strata) else None

    def false_alarms(self, evidence: Evidence) -> float:
        """How many of its unreviewed failures a judge that passed so many good trials is expected to add."""
        if (measured := evidence.reference.measured.get(self.name)) is None:
            return 0
        trials = (each for stratum in self.strata(Draw.of(evidence)) for each in stratum)
        said = [each.by_judges[self.name] for each in trials if each.key[0] in measured.cases and not each.by_people]
        return min(said.count(False), said.count(True) * (1 / measured.errors.on_good.share - 1))

    def by_measured_errors(self, draw: Draw, measured: MeasuredLayer | None) -> Estimate | None:
        """Cases on which the judge was not measured count as it judged them. None where there are too many of those."""
        trials = [each for stratum in self.strata(draw) for each in stratum]
        covered = [each for each in trials if measured and each.key[0] in measured.cases]
        if not measured or not covered or len(covered) < _LEAST_SHARE_MEASURED * len(trials):
            return None
        passes = sum(each.by_judges[self.name] for each in covered)
        other_passes = sum(each.by_judges[self.name] for each in trials) - passes
        shares = good_share_by_errors(passes, len(covered), independence(covered), measured.errors)
        labelled = [each.by_people.get(self.name) for each in trials]
        fewest, most = labelled.count(True), len(trials) - labelled.count(False)
        return self._rate(Estimate(*(min(most, max(fewest, each * len(covered) + other_passes)) for each in shares)))
