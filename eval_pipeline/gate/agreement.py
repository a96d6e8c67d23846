"""How well a judge agrees with people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from eval_pipeline.gate.statistics import Interval

_DRAWS = 20_000


class Agreement(BaseModel):
    """A positive is a pass, and the person is taken to be right."""

    n: int
    tp: int
    fn: int
    fp: int
    tn: int
    tpr: float | None
    tnr: float | None
    kappa: float | None
    """None where everyone gave one and the same label."""
    intervals: dict[str, Interval]


def _rates(tp: Any, fn: Any, fp: Any, tn: Any) -> dict[str, Any]:
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "tpr": tp / (tp + fn),
            "tnr": tn / (tn + fp),
            "kappa": 2 * (tp * tn - fn * fp) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        }


def measure_agreement(labels: Sequence[tuple[bool, bool, float]]) -> Agreement:
    """From (human, judge, weight) triples. Weights undo a sample that was stratified by the judge's label."""
    cells = [(True, True), (True, False), (False, True), (False, False)]
    weights = [[weight for *pair, weight in labels if tuple(pair) == cell] for cell in cells]
    counts = np.array([len(cell) for cell in weights])
    every_weight = [weight for *_, weight in labels]
    by_judge_label = {
        label: np.mean([weight for _, judge, weight in labels if judge == label] or every_weight)
        for label in (True, False)
    }
    scale = np.array(
        [np.mean(each) if each else by_judge_label[cell[1]] for each, cell in zip(weights, cells, strict=True)]
    )
    point = {name: None if np.isnan(value) else float(value) for name, value in _rates(*(counts * scale)).items()}
    # A Jeffreys posterior, which unlike a bootstrap keeps some width when a cell is empty.
    draws = _rates(*(np.random.default_rng(0).dirichlet(counts + 0.5, _DRAWS) * scale).T)
    intervals = {}
    for name, value in point.items():
        if value is not None:
            low, high = np.quantile(draws[name], [0.025, 0.975])
            intervals[name] = (min(float(low), value), max(float(high), value))
    tp, fn, fp, tn = map(int, counts)
    return Agreement(n=len(labels), tp=tp, fn=fn, fp=fp, tn=tn, intervals=intervals, **point)
