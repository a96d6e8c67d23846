"""Trials outside an evaluation, which store nothing and make no verdict."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.evaluation.participants import Participants
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.vetoes import vetoing_checks
from eval_pipeline.grading.grade import TrialGrades, merge_grades
from eval_pipeline.grading.prompts import among_judges
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, TrialKey


def run_and_grade(
    participants: Participants, agent: AgentConfig, cases: Sequence[Case], trials: int, all_judges: bool = True
) -> tuple[Evidence, list[Transcript]]:
    """Without `all_judges`, a judge is asked only what could veto."""
    graders, by_id = participants.graders, {case.id: case for case in cases}
    checklists = {case.id: graders.checklist(case) for case in cases}

    def grade(transcript: Transcript) -> TrialGrades:
        case, checklist = by_id[transcript.case_id], checklists[transcript.case_id]
        grades = graders.grade_by_code(checklist.checks, case, transcript)
        wanted = checklist.checks if all_judges else vetoing_checks(checklist)
        left = [check for check in wanted if check.name not in grades.findings]
        with among_judges(sum(map(graders.shares_its_prompt, left))):
            grades.findings |= {check.name: graders.run(check, case, transcript) for check in left}
        return grades

    finished, interrupted = participants.run_unstored(agent, cases, trials)
    known: dict[TrialKey, TrialGrades] = {}
    with ThreadPoolExecutor(participants.judge_concurrency) as pool:
        for record in pool.map(grade, [*interrupted, *finished]):
            merge_grades(known, record)
    return Evidence(
        participants.project.config.rules.model_copy(update={"trials": trials}), checklists, known
    ), finished
