"""Which cases a run is of."""

from collections.abc import Sequence

from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.evaluation.stored import Evaluation, evaluations
from eval_pipeline.gate.scorecard import CaseCard, decided
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.loading import Selection


def _last_failed(runs: Sequence[Evaluation]) -> dict[str, bool]:
    """Those that failed a trial when last run, back to the last whole run, and whether each was vetoed."""
    cards: dict[str, CaseCard] = {}
    for run in runs:
        results = {case_id: card for case_id, card in run.scorecard.cases.items() if decided(card.trials)}
        cards = results | cards
        if not run.plan.partial and len(results) == len(run.checklists):
            break
    return {case_id: card.vetoed for case_id, card in cards.items() if "f" in card.trials}


def _failed_cases(store: Store, label: str, request: Request, cases: Sequence[Case]) -> list[Case]:
    every = [each for each in evaluations(store) if not each.plan.recorded]
    runs = [each for each in every if each.plan.label == label] or every
    if not runs:
        raise InputError("--failed needs an earlier run. Run `eval-pipeline gate` first.")
    resumed = request.resume and runs[0].plan.of_failures
    vetoed = dict.fromkeys(runs[0].checklists, True) if resumed else _last_failed(runs)
    if chosen := [case for case in cases if case.id in vetoed and (vetoed[case.id] or not case.known_failure)]:
        return chosen
    raise InputError("--failed: none of these cases failed when it was last run, but for known failures.")


def chosen_cases(store: Store, label: str, request: Request, suite: Sequence[Case]) -> list[Case]:
    cases = Selection(request.ids, request.categories, request.tags, request.exclude_tags).apply(suite)
    return _failed_cases(store, label, request, cases) if request.failed else cases
