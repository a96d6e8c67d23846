"""Trials outside an evaluation, which store nothing and make no verdict."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.evaluation.rig import Rig
from eval_pipeline.grading.grade import Check, Finding
from eval_pipeline.models.meter import Meter
from eval_pipeline.suite.case import Case
from eval_pipeline.trials.transcript import Transcript

Graded = tuple[Case, Transcript, dict[Check, Finding]]


def run_and_grade(
    rig: Rig, agent: AgentConfig, cases: Sequence[Case], trials: int, judged: bool = True
) -> list[Graded]:
    by_id = {case.id: (case, rig.panel.checklist(case).checks) for case in cases}

    def grade(transcript: Transcript) -> Graded:
        case, checks = by_id[transcript.case_id]
        with Meter().active():
            findings = {check: rig.panel.run(check, case, transcript) for check in checks if judged or not check.judge}
        return case, transcript, findings

    transcripts = rig.runner(agent, cases).collect((case, trial) for trial in range(trials) for case in cases)
    with ThreadPoolExecutor(rig.judge_concurrency) as pool:
        return list(pool.map(grade, transcripts))
