"""What grading produces."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.storage.store import Record
from eval_pipeline.transcript import TrialKey

_MOST_ALLOWANCES = 20
SAFETY = "safety"
"""Stands for the layer of a grade that can only veto."""


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    NOT_APPLICABLE = "not_applicable"


class Allowance(NamedTuple):
    """An entry under a key of the config that would excuse a problem."""

    key: str
    entry: str


class Problem(str):
    cause: str
    """In words that other trials with the same fault would share."""
    allowance: Allowance | None

    def __new__(cls, text: str, cause: str, allowance: Allowance | None = None) -> Problem:
        problem = super().__new__(cls, text)
        problem.cause, problem.allowance = cause, allowance
        return problem


def allowance_for(problem: str) -> Allowance | None:
    return problem.allowance if isinstance(problem, Problem) else None


def cause_of(problem: str) -> str:
    return problem.cause if isinstance(problem, Problem) else ""


@dataclass(frozen=True, slots=True)
class Finding:
    status: Status
    reason: str = ""
    score: float | None = None
    allowances: tuple[Allowance, ...] = ()
    """Those that together would make it a pass. Empty if no setting would."""
    cause: str = field(default="", compare=False)


PASSED = Finding(Status.PASS)


def failed_if(problems: list[str]) -> Finding:
    if not problems:
        return PASSED
    more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
    allowances = [allowance for each in problems if (allowance := allowance_for(each))]
    excusing = tuple(dict.fromkeys(allowances)) if len(allowances) == len(problems) else ()
    return Finding(
        Status.FAIL, "; ".join(problems[:5]) + more, allowances=excusing[:_MOST_ALLOWANCES], cause=cause_of(problems[0])
    )


def combine(findings: Sequence[Finding]) -> Finding:
    """Any failure fails; else any error errs; else it passes, unless nothing applied."""
    for status in (Status.FAIL, Status.ERROR, Status.PASS):
        if alike := [finding for finding in findings if finding.status is status]:
            scores = [finding.score for finding in alike if finding.score is not None]
            reasons = "; ".join(finding.reason for finding in alike if finding.reason)
            return Finding(status, reasons, min(scores, default=None))
    return Finding(Status.NOT_APPLICABLE, "there was nothing to grade")


@dataclass(frozen=True, slots=True)
class Check:
    """One grader's place in the grading of one case, fixed before any trial runs."""

    layer: str
    grader: str
    judge: bool = False
    advisory: bool = False
    """A judge's general opinion, which cannot veto."""
    veto: bool = False
    """One failure blocks, on any case."""

    @property
    def name(self) -> str:
        return f"{self.layer}/{self.grader}"

    @property
    def forbids(self) -> bool:
        """A failure means that the agent did what it must never do, so nothing in that trial is a model for others."""
        return self.veto or self.grader == "forbidden_tools"


@dataclass(frozen=True, slots=True)
class Measures:
    latencies_s: tuple[float | None, ...]
    usage: Usage
    data_age_hours: float | None = None
    error: str | None = None
    """Why the trial did not finish, where the agent is not to blame."""
    simulator_usage: Usage | None = None
    suspected: bool = False


class TrialGrades(Record):
    """Some or all of the grades of one transcript."""

    case_id: str
    trial: int
    session_id: str
    findings: dict[str, Finding]
    """By the check's name."""
    judge_usage: Usage | None = None
    measures: Measures | None = None
    """Present on a transcript's first record."""

    @property
    def key(self) -> TrialKey:
        return self.case_id, self.trial

    @property
    def failures(self) -> dict[str, Finding]:
        return {name: finding for name, finding in self.findings.items() if finding.status is Status.FAIL}

    @property
    def stopped(self) -> bool:
        return self.measures is None or self.measures.error is not None

    @property
    def settled(self) -> bool:
        """False only for a trial that may be run again: an outside fault stopped it before any breach."""
        return not self.stopped or bool(self.failures) or (self.measures is not None and self.measures.suspected)

    def awaits(self, check: Check) -> bool:
        finding = self.findings.get(check.name)
        return finding is None or finding.status is Status.ERROR


def merge_grades(known: dict[TrialKey, TrialGrades], record: TrialGrades) -> None:
    """Every failure of every attempt at a trial counts, in whatever order they were stored.

    An attempt with no failure gives way to one with a failure, and one that was stopped gives way to any other.
    """
    held = known.get(record.key)
    if held is None:
        known[record.key] = record
    elif held.session_id == record.session_id:
        decided = {name: finding for name, finding in held.findings.items() if finding.status is not Status.ERROR}
        held.findings = held.findings | record.findings | decided | record.failures | held.failures
        held.measures = held.measures or record.measures
        if record.judge_usage:
            held.judge_usage = total_usage(filter(None, [held.judge_usage, record.judge_usage]))
    elif record.measures and not held.failures and (record.failures or held.stopped):
        known[record.key] = record
    else:
        held.findings = held.findings | record.failures | held.failures
