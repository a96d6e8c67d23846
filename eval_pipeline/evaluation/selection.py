"""Which cases a run is of."""

from collections.abc import Sequence

from eval_pipeline.errors import InputError
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.scorecard import decided
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.loading import Selection


def _last_failed(runs: Sequence[Evaluation]) -> set[str]:
    """Those that failed a trial when they were last run, looking back to the last run that got through every case."""
    failed: dict[str, bool] = {}
    for run in runs:
        results = {case_id: marks for case_id, card in run.scorecard.cases.items() if (marks := decided(card.trials))}
        failed = {case_id: "f" in marks for case_id, marks in results.items()} | failed
        if not run.plan.partial and len(results) == len(run.checklists):
            break
    return {case_id for case_id, did in failed.items() if did}


def _failed_cases(store: Store, label: str, request: Request, cases: Sequence[Case]) -> list[Case]:
    every = [each for each in evaluations(store) if not each.plan.recorded]
    runs = [each for each in every if each.plan.label == label] or every
    if not runs:
        raise InputError("--failed needs an earlier run. Run `eval-pipeline gate` first.")
    ids = runs[0].checklists.keys() if request.resume and runs[0].plan.of_failures else _last_failed(runs)
    if chosen := [case for case in cases if case.id in ids and not case.known_failure]:
        return chosen
    raise InputError("--failed: none of these cases failed when it was last run, but for known failures.")


def chosen_cases(store: Store, label: str, request: Request, suite: Sequence[Case]) -> list[Case]:
    cases = Selection(request.ids, request.categories, request.tags, request.exclude_tags).apply(suite)
    return _failed_cases(store, label, request, cases) if request.failed else cases
