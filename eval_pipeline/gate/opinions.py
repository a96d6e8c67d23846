"""A model's opinions, and what people have said of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from eval_pipeline.gate.correction import JudgeErrors
from eval_pipeline.grading.grade import PASSED, Check, Finding, Status
from eval_pipeline.transcript import TrialKey


class Label(NamedTuple):
    passed: bool
    by: str
    at: float
    note: str = ""


class MeasuredLayer(NamedTuple):
    errors: JudgeErrors
    cases: frozenset[str]
    """Those on which the errors were measured."""


@dataclass(frozen=True)
class Reference:
    """What people have established."""

    subjects: Mapping[TrialKey, str] = field(default_factory=dict)
    """What each trial is a transcript of. Identical transcripts of one case share a subject."""
    labels: Mapping[str, Mapping[str, Label]] = field(default_factory=dict)
    """By subject, and then by the check's name."""
    measured: Mapping[str, MeasuredLayer] = field(default_factory=dict)
    """By layer, from other evaluations."""

    def subject(self, key: TrialKey) -> str:
        return self.subjects.get(key) or repr(key)

    def labels_of(self, key: TrialKey) -> Mapping[str, Label]:
        return self.labels.get(self.subject(key), {})


def is_opinion(check: Check, finding: Finding) -> bool:
    """A judge's check has no score where code settled it, as for a crash, and no label can overrule that."""
    return check.judge and finding.score is not None and finding.status in (Status.PASS, Status.FAIL)


Weighing = Callable[[Finding, Label | None], Finding]
"""What an opinion counts as, given its label."""


def as_labelled(opinion: Finding, label: Label | None) -> Finding:
    if label is None:
        return opinion
    verdict, agrees = "passed" if label.passed else "failed", label.passed == (opinion.status is Status.PASS)
    said = f"{verdict} by {label.by} on {datetime.fromtimestamp(label.at, UTC):%d %b %Y}"
    reason = (
        f"{said}{f' ({label.note})' if label.note else ''}, {'agreeing with' if agrees else 'overruling'} the judge"
    )
    return Finding(Status.PASS if label.passed else Status.FAIL, f"{reason}: {opinion.reason}", float(label.passed))


def by_people_alone(opinion: Finding, label: Label | None) -> Finding:
    return as_labelled(opinion, label) if label else PASSED


def at_its_worst(opinion: Finding, label: Label | None) -> Finding:
    return opinion if opinion.status is Status.FAIL else as_labelled(opinion, label)


def as_judged(opinion: Finding, label: Label | None) -> Finding:
    return opinion
