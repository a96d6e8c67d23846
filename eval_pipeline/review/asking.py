"""Puts transcripts to the judge outside any evaluation, within the project's budget."""

from collections.abc import Sequence
from typing import NamedTuple

from eval_pipeline.evaluation.judge_queue import JudgeQueue
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.gate.opinions import is_opinion
from eval_pipeline.grading.grade import Check, Status, TrialGrades
from eval_pipeline.models.access import check_access
from eval_pipeline.models.budget import Budget
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript


class Asking(NamedTuple):
    case: Case
    transcript: Transcript
    checks: list[Check]


class Answers(NamedTuple):
    passed: list[dict[Check, bool]]
    """For each asking, the checks on which the model gave a verdict."""
    usage: Usage


def ask_judge(participants: Participants, askings: Sequence[Asking]) -> Answers:
    check_access("judge", participants.judge_model())
    participants.graders.include_named_by(each.case for each in askings)
    records: list[TrialGrades] = []
    budget = Budget(participants.project.config.budget_usd)
    queue = JudgeQueue(participants.graders, participants.judge_concurrency, budget, budget.admit, records.append)
    try:
        for number, each in enumerate(askings):
            queue.submit(each.case, each.transcript.model_copy(update={"trial": number}), each.checks)
        queue.drain()
    finally:
        queue.close()
    passed: list[dict[Check, bool]] = [{} for _ in askings]
    for record in records:
        for check in askings[record.trial].checks:
            if (finding := record.findings.get(check.name)) and is_opinion(check, finding):
                passed[record.trial][check] = finding.status is Status.PASS
    return Answers(passed, total_usage(filter(None, (each.judge_usage for each in records))))
