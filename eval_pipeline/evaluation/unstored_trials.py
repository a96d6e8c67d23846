"""Trials outside an evaluation, which store nothing and make no verdict."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.grading.grade import Check, Finding
from eval_pipeline.models.meter import Meter
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript

Graded = tuple[Case, Transcript, dict[Check, Finding]]


def run_and_grade(
    participants: Participants, agent: AgentConfig, cases: Sequence[Case], trials: int, judged: bool = True
) -> list[Graded]:
    by_id = {case.id: (case, participants.graders.checklist(case).checks) for case in cases}

    def grade(transcript: Transcript) -> Graded:
        case, checks = by_id[transcript.case_id]
        with Meter().active():
            findings = {
                check: participants.graders.run(check, case, transcript)
                for check in checks
                if judged or not check.judge
            }
        return case, transcript, findings

    transcripts = participants.runner(agent, cases).collect((case, trial) for trial in range(trials) for case in cases)
    with ThreadPoolExecutor(participants.judge_concurrency) as pool:
        return list(pool.map(grade, transcripts))
