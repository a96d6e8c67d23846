"""The grades of an evaluation, and what they make of each trial."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

from eval_pipeline.config.layers import Rules
from eval_pipeline.gate.breakage import ROUND
from eval_pipeline.gate.opinions import Reference, Weighing, as_labelled, is_opinion
from eval_pipeline.gate.scorecard import Earlier
from eval_pipeline.grading.grade import Check, Finding, Status, TrialGrades
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline.transcript import TrialKey

_NOT_RUN = Finding(Status.ERROR, "the trial is missing")
_NOT_GRADED = Finding(Status.ERROR, "not graded")
_NOT_SAMPLED = Finding(Status.NOT_APPLICABLE, "not in the sample that was judged")


def worst(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    return next(
        (status for status in (Status.FAIL, Status.ERROR, Status.PASS) if status in found), Status.NOT_APPLICABLE
    )


@dataclass(frozen=True)
class Evidence:
    rules: Rules
    checklists: Mapping[str, Checklist]
    grades: Mapping[TrialKey, TrialGrades]
    extra_trials: Mapping[str, int] = field(default_factory=dict)
    """The trial count of each recorded case that has more than k."""
    data_age_hours: float | None = None
    """The age of the index when the evaluation was planned."""
    unsampled: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By layer, the cases that a sequential test left unjudged."""
    by_rate_alone: frozenset[str] = frozenset()
    """Those of the sampled layers in which the sample does not vouch for pass^k."""
    reference: Reference = field(default_factory=Reference)
    weighing: Weighing = as_labelled
    baseline: Earlier | None = None
    release: Earlier | None = None
    partial: bool = False
    recorded: bool = False

    def weighed(self, weighing: Weighing) -> Evidence:
        return replace(self, weighing=weighing)

    @property
    def leaves_route_open(self) -> bool:
        """The suite checks what the agent did to the world, and asks nothing of its calls."""
        checks = [check for checklist in self.checklists.values() for check in checklist.checks]
        return any(check.grader == "state" for check in checks) and all(check.layer != "tool_usage" for check in checks)

    @property
    def counted(self) -> dict[str, Checklist]:
        return {case_id: each for case_id, each in self.checklists.items() if not each.known_failure}

    @property
    def judged_layers(self) -> set[str]:
        return {check.layer for each in set(self.checklists.values()) for check in each.checks if check.judge}

    def planned_trials(self, case_id: str) -> range:
        """Layers count only these: further trials go to cases that failed, and so would flatter a rate."""
        return range(self.extra_trials.get(case_id, self.rules.trials))

    def trials(self, case_id: str) -> range:
        """With every round of further trials that was begun."""
        count = len(self.planned_trials(case_id))
        while not self.grades.keys().isdisjoint(product([case_id], range(count, count + ROUND))):
            count += ROUND
        return range(count)

    def trial_keys(self) -> Iterator[TrialKey]:
        return ((case_id, trial) for case_id in self.checklists for trial in self.trials(case_id))

    def findings(self, key: TrialKey, checks: Sequence[Check]) -> list[Finding]:
        grades = self.grades.get(key)
        if grades is None:
            return [_NOT_RUN] * len(checks)
        return [
            self._of_a_judge(grades, check) if check.judge else grades.findings.get(check.name) or _NOT_GRADED
            for check in checks
        ]

    def _of_a_judge(self, grades: TrialGrades, check: Check) -> Finding:
        finding = grades.findings.get(check.name)
        if finding is None:
            return _NOT_SAMPLED if grades.case_id in self.unsampled.get(check.layer, ()) else _NOT_GRADED
        if is_opinion(check, finding):
            return self.weighing(finding, self.reference.labels_of(grades.key).get(check.name))
        return finding

    def findings_by_name(self, key: TrialKey) -> dict[str, Finding]:
        """Those that were made, for showing."""
        grades = self.grades[key]
        checks = [check for check in self.checklists[key[0]].checks if check.judge and check.name in grades.findings]
        return grades.findings | {check.name: self._of_a_judge(grades, check) for check in checks}

    def opinions(self, key: TrialKey) -> dict[Check, Finding]:
        """As the judges gave them."""
        findings = held.findings if (held := self.grades.get(key)) else {}
        return {
            check: finding
            for check in self.checklists[key[0]].checks
            if check.judge and (finding := findings.get(check.name)) and is_opinion(check, finding)
        }

    def statuses(self, case_id: str, checks: Sequence[Check], trials: range | None = None) -> list[Status]:
        return [
            worst(finding.status for finding in self.findings((case_id, trial), checks))
            for trial in trials or self.trials(case_id)
        ]

    def reasons(self, case_id: str, checks: Sequence[Check], status: Status) -> list[str]:
        """Each distinct reason once, with the first check that gave it."""
        first_check_by_reason: dict[str, str] = {}
        for trial in self.trials(case_id):
            for check, finding in zip(checks, self.findings((case_id, trial), checks), strict=True):
                if finding.status is status:
                    first_check_by_reason.setdefault(finding.reason, check.name)
        return [f"{name}: {reason}" for reason, name in first_check_by_reason.items()]

    def layer_statuses(self, layer: str) -> dict[str, list[Status]]:
        """Each planned trial's outcome, for the cases to which one of the layer's graders applies."""
        table = {}
        for case_id, checklist in self.counted.items():
            checks = [check for check in checklist.checks if check.layer == layer]
            in_doubt = checklist.can_veto and checklist.is_unchecked_in(layer)
            statuses = self.statuses(case_id, checks, self.planned_trials(case_id))
            if in_doubt:
                table[case_id] = [worst([status, Status.ERROR]) for status in statuses]
            elif any(status is not Status.NOT_APPLICABLE for status in statuses):
                # A counted case keeps all its trials, so one that no grader would rate is unknown.
                table[case_id] = [Status.ERROR if status is Status.NOT_APPLICABLE else status for status in statuses]
        return table

    def case_statuses(self, case_id: str) -> list[Status]:
        return self.statuses(case_id, self.checklists[case_id].checks)
