"""How often a sample that settles a judged layer by its rate gives another verdict than judging every case."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.sampled_rates import RateSample, size_at_next_look
from eval_pipeline.gate.sequential import SuiteTest
from eval_pipeline.gate.statistics import tolerated_failures
from eval_pipeline_tests.rules.judged_builders import CODE, LAYER, judged, measured

_CASES, _TRIALS = 150, 5


class Sampled(NamedTuple):
    wrong: float
    judged: float
    """The share of the cases."""


def _without_judgments(evidence: Evidence, unseen: set[str]) -> Evidence:
    grades = {
        key: held.model_copy(update={"findings": {CODE.name: held.findings[CODE.name]}}) if key[0] in unseen else held
        for key, held in evidence.grades.items()
    }
    return replace(evidence, grades=grades)


def _one_suite(whole: Evidence) -> Sampled:
    ids, layer, seen = list(whole.checklists), whole.rules.layers.output_quality, 12
    assert layer
    test = SuiteTest(_CASES, tolerated_failures(_CASES, layer.pass_k_bar))
    while seen < _CASES:
        sample = RateSample(LAYER, layer, _without_judgments(whole, set(ids[seen:])), ids[:seen], ids[seen:])
        if (outlook := sample.outlook(test)) in ("clear", "needs review"):
            return Sampled(decide(whole).verdict != ("pass" if outlook == "clear" else "inconclusive"), seen / _CASES)
        seen = size_at_next_look(seen)
    return Sampled(0, 1)


def simulate(failing: tuple[float, float], clustered: bool, suites: int) -> Sampled:
    """The judge fails a share of trials drawn from this range. Every other one has been measured, and is right."""
    rng, runs = random.Random(0), []
    for number in range(suites):
        share = rng.uniform(*failing)
        chances = [rng.betavariate(share, 1 - share) if clustered else share for _ in range(_CASES)]
        whole = judged(["".join("pj"[rng.random() < chance] for _ in range(_TRIALS)) for chance in chances])
        runs.append(_one_suite(measured(whole, (380, 20), (5, 95)) if number % 2 else whole))
    return Sampled(*(sum(column) / suites for column in zip(*runs, strict=True)))


def report() -> Iterator[list[str]]:
    yield ["The judge fails", "Its failures", "Another verdict", "Cases judged"]
    for name, failing in {"5%": (0.05, 0.05), "8 to 20%, about the rate's bar": (0.08, 0.2)}.items():
        for clustered in (False, True):
            found = simulate(failing, clustered, 600)
            yield [name, "cluster in cases" if clustered else "scatter", f"{found.wrong:.1%}", f"{found.judged:.0%}"]
