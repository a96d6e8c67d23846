"""Judgments that were paid for once, kept by what was asked, for later evaluations to use."""

from collections.abc import Iterator, Mapping
from itertools import islice

from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.grading.grade import Finding
from eval_pipeline.storage.store import Record

_WHOLE_RUNS, _RUNS = 3, 30
"""How far back to look, so that a run's cost does not grow with the store."""


class Judgments(Record):
    findings: dict[str, Finding]


def judgments_of(evaluation: Evaluation) -> dict[str, Finding]:
    records = evaluation.store.all(evaluation.key("judgments"), Judgments)
    return {question: finding for record in records for question, finding in record.findings.items()}


def keep_judgments(evaluation: Evaluation, findings: Mapping[str, Finding]) -> None:
    known = judgments_of(evaluation) if findings else {}
    if new := {question: finding for question, finding in findings.items() if question not in known}:
        evaluation.store.push(evaluation.key("judgments"), Judgments(findings=new))


def _sources(evaluation: Evaluation) -> Iterator[Evaluation]:
    """Newest first, and last the one that is being regraded, however old it is."""
    whole_runs = 0
    for each in islice(evaluations(evaluation.store), _RUNS):
        if each.name != evaluation.name and each.plan.judge:
            yield each
            if (whole_runs := whole_runs + (not each.plan.partial and not each.plan.regraded_from)) == _WHOLE_RUNS:
                break
    if evaluation.plan.regraded_from:
        yield Evaluation.open(evaluation.store, evaluation.plan.regraded_from)


def earlier_judgments(evaluation: Evaluation) -> dict[str, Finding]:
    found: dict[str, Finding] = {}
    for source in _sources(evaluation) if evaluation.plan.judge and not evaluation.plan.rejudge else ():
        found = judgments_of(source) | found
    return found
