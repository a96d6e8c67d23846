"""Holds the layers to a baseline, in place of their thresholds."""

from collections.abc import Mapping

from eval_pipeline.gate.case_cards import layer_marks
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.layer_changes import WHOLE_TRIALS, LayerChange, layer_changes
from eval_pipeline.gate.scorecard import Earlier
from eval_pipeline.gate.verdict import LayerResult, bounded, strictest


def _fallen(changes: Mapping[str, LayerChange]) -> set[str]:
    """The layers that are worse by more than chance. If only whole trials are, then each layer that fell."""
    worse = {name for name, change in changes.items() if change.is_worse}
    if worse == {WHOLE_TRIALS}:
        return {name for name, change in changes.items() if change.worse and change.difference < 0} - worse or set(
            changes
        )
    return worse


def held_to_baseline(layers: dict[str, LayerResult], evidence: Evidence, baseline: Earlier) -> dict[str, LayerResult]:
    """A layer fails if it is worse by more than chance, and errors are bounded as ever. Its budgets still hold.

    Where under half of its cases are paired, the baseline says too little of it, so its thresholds decide as well.
    """
    marks = layer_marks(evidence)
    before = {case_id: card.layers for case_id, card in baseline.paired.items()}
    judged = {*baseline.scorecard.judged_layers, *evidence.judged_layers}

    def changes(errors_as: str) -> dict[str, LayerChange]:
        now = {
            case_id: {name: row.replace("e", errors_as) for name, row in rows.items()}
            for case_id, rows in marks.items()
        }
        return layer_changes(before, now, layers, judged)

    at_best, at_worst = changes("p"), changes("f")

    def held(name: str, layer: LayerResult) -> LayerResult:
        outcome = bounded(name not in _fallen(at_best), name not in _fallen(at_worst))
        paired = at_best[name].cases if name in at_best else 0
        if not layer.cases or 2 * paired < sum(name in rows for rows in marks.values()):
            return layer.model_copy(update={"verdict": strictest([outcome, layer.verdict])})
        verdict = strictest([outcome, *(budget.verdict for budget in layer.budgets)])
        return layer.model_copy(update={"verdict": verdict, "by_thresholds": layer.verdict})

    return {name: held(name, layer) for name, layer in layers.items()}
