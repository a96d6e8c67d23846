"""Which of an agent's other evaluations are held against its pass."""

from dataclasses import replace

from eval_pipeline.evaluation.labels import last_labelled_at
from eval_pipeline.evaluation.stored import Evaluation, with_data
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.budgets import DATA_AGE
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.verdict import LayerResult
from eval_pipeline.gate.vetoes import find_vetoes
from eval_pipeline.grading.grade import TrialGrades, merge_grades
from eval_pipeline.suite.loading import case_digest
from eval_pipeline.transcript import TrialKey


def _under_todays_rules(workspace: Workspace, earlier: Evaluation, basis: Evaluation) -> Evidence:
    """Its trials of the cases that still ask the same, graded again by code. A judgment that still applies is kept."""
    then = {case.id: case for case in earlier.written_cases}
    today = {case.id: case for case in basis.written_cases if (old := then.get(case.id)) and old.runs_like(case)}
    same_judge = earlier.plan.digests.judge == basis.plan.digests.judge
    grades: dict[TrialKey, TrialGrades] = {}
    for transcript in earlier.true_transcripts():
        if case := today.get(transcript.case_id):
            checks = basis.checklists[case.id].checks
            record = workspace.participants.graders.grade_by_code(
                checks, with_data(case, earlier.plan.data), transcript
            )
            held = earlier.evidence.grades.get(transcript.key)
            if held and case_digest(case) == case_digest(then[case.id]):
                standing = {check.name for check in checks if (same_judge if check.judge else transcript.scrubbed)}
                record.findings |= {name: found for name, found in held.failures.items() if name in standing}
            merge_grades(grades, record)
    rules = basis.plan.rules.model_copy(update={"trials": earlier.plan.rules.trials})
    # Beside a run of some cases, the rest are missing, and so it fails only if no outcome of theirs could save it.
    checklists = basis.checklists if earlier.plan.partial else {case_id: basis.checklists[case_id] for case_id in today}
    release = basis.evidence.release
    return replace(
        earlier.evidence,
        rules=rules,
        checklists=checklists,
        grades=grades,
        unsampled={},
        baseline=None,
        release=release,
    )


def _is_the_agents_fault(layer: LayerResult, index_age_hours: float) -> bool:
    """A stale index is not, and refreshing it is the proper cure."""
    over_budget = [(each.name, each.limit < index_age_hours) for each in layer.budgets if each.verdict == "fail"]
    return layer.verdict == "fail" and not (over_budget == [(DATA_AGE, True)] and layer.best_pass_rate in (None, 1))


def failures_of_the_same_agent(workspace: Workspace, stored: list[Evaluation], basis: Evaluation) -> list[Evaluation]:
    """By the agent's digest and not by name, so that neither a new label nor a new setting is a fresh start."""
    labelled_at = last_labelled_at(workspace.store)
    return [
        each
        for each in stored
        if each.plan.digests.agent == basis.plan.digests.agent
        and each is not basis
        and not _still_passes(each, labelled_at)
        # A copy, so that its grades are let go before the next are read.
        and counts_against(workspace, Evaluation(each.store, each.plan), basis)
    ]


def _still_passes(evaluation: Evaluation, labelled_at: float) -> bool:
    """A whole pass by the thresholds need not be decided again, unless people have labelled anything since."""
    verdict = evaluation.verdict()
    if not verdict or not verdict.passed or verdict.sampled or verdict.missing_trials or verdict.misses_thresholds:
        return False
    return evaluation.plan.judge is None or labelled_at < verdict.decided_at


def counts_against(workspace: Workspace, earlier: Evaluation, basis: Evaluation) -> bool:
    """A veto always counts. Any other failure counts if those trials would still fail today's whole suite.

    So mending a wrong case clears its failures, while changing `trials` or adding a case clears nothing. It is decided
    afresh from the grades, so that killing a run as it starts to fail hides nothing, and nor does a baseline.
    """
    decision = decide(replace(earlier.evidence, baseline=None))
    if decision.verdict != "fail" or earlier.invalid_because():
        return False
    if find_vetoes(replace(earlier.evidence, baseline=None, release=None)).certain:
        return True
    evidence = _under_todays_rules(workspace, earlier, basis)
    today = decide(evidence)
    return bool(today.vetoes) or any(
        _is_the_agents_fault(each, evidence.data_age_hours or 0) for each in today.layers.values()
    )
