"""What grading produces."""

from dataclasses import dataclass
from enum import StrEnum

from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.storage.store import Record
from eval_pipeline.transcript import TrialKey

SAFETY = "safety"
"""Stands for the layer of a grade that can only veto."""


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True, slots=True)
class Finding:
    status: Status
    reason: str = ""
    score: float | None = None


PASSED = Finding(Status.PASS)


def failed_if(problems: list[str]) -> Finding:
    if not problems:
        return PASSED
    more = f"; and {len(problems) - 5} more" if len(problems) > 5 else ""
    return Finding(Status.FAIL, "; ".join(problems[:5]) + more)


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


@dataclass(frozen=True, slots=True)
class Measures:
    latencies_s: tuple[float | None, ...]
    usage: Usage
    data_age_hours: float | None = None
    error: str | None = None
    """Why the trial did not finish, where the agent is not to blame."""
    simulator_usage: Usage | None = None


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
    def settled(self) -> bool:
        """False only for a trial that may be run again: an outside fault stopped it before any breach."""
        stopped = self.measures is None or self.measures.error is not None
        return not stopped or any(finding.status is Status.FAIL for finding in self.findings.values())

    def awaits(self, check: Check) -> bool:
        finding = self.findings.get(check.name)
        return finding is None or finding.status is Status.ERROR


def merge_grades(known: dict[TrialKey, TrialGrades], record: TrialGrades) -> None:
    """Only an error is ever replaced, so that running or judging again cannot erase a failure."""
    held = known.get(record.key)
    if held is None or (held.session_id != record.session_id and not held.settled and record.measures):
        known[record.key] = record
    elif held.session_id == record.session_id:
        decided = {name: finding for name, finding in held.findings.items() if finding.status is not Status.ERROR}
        held.findings = held.findings | record.findings | decided
        held.measures = held.measures or record.measures
        if record.judge_usage:
            held.judge_usage = total_usage(filter(None, [held.judge_usage, record.judge_usage]))
