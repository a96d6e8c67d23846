"""What is known of a judge's errors, and whether that is enough to trust it."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, model_validator

from eval_pipeline.gate.agreement import Agreement
from eval_pipeline.gate.correction import JudgeErrors, Stratum, Tally, measure_errors, pooled
from eval_pipeline.gate.draw import Draw, JudgedTrial, independence
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.judged_rates import JudgedLayer
from eval_pipeline.gate.opinions import MeasuredLayer
from eval_pipeline.gate.verdict import CalibrationStatus
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

ENOUGH_GOOD, ENOUGH_BAD = 20, 10
_NEWEST_USED = 10


def _check_counts(counts: tuple[int, int, int]) -> tuple[int, int, int]:
    if not counts[0] >= counts[1] >= counts[2] >= 0:
        raise ValueError("these counts do not add up")
    return counts


Counts = Annotated[tuple[int, int, int], AfterValidator(_check_counts)]
"""Trials, those of them in people's sample, and those of them that were bad."""


class LayerSample(BaseModel, extra="forbid"):
    good: NonNegativeInt
    bad: NonNegativeInt
    """Distinct transcripts in the sample."""
    independence: float = Field(gt=0, le=1)
    cases: dict[str, tuple[Counts, Counts, Counts]]
    """Each case's trials that passed every judge, that failed only in other layers, and that failed in this one."""

    def errors(self, cases: Collection[str] | None = None) -> JudgeErrors:
        rows = [row for key, row in self.cases.items() if cases is None or key in cases]
        if not rows:
            return JudgeErrors()
        *passed, failed = (Stratum(*map(sum, zip(*column, strict=True))) for column in zip(*rows, strict=True))
        return measure_errors(passed, [failed], self.independence)


class PlantedFaults(BaseModel, extra="forbid"):
    judged: NonNegativeInt = 0
    caught: NonNegativeInt = 0

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        _check_counts((self.judged, self.caught, 0))
        return self


class Measurement(Record, extra="forbid"):
    """It holds counts and no text of any transcript, so it can be committed."""

    judge: str = Field(pattern=r"^[0-9a-f]{64}$")
    model: str
    of: str = Field(pattern=r"^[0-9a-z]{1,32}$")
    """The transcripts that were labelled, or "planted". A later measurement of the same replaces this one."""
    at: float = Field(default_factory=time.time)
    by: list[str] = []
    labels: dict[str, LayerSample] = {}
    planted: dict[str, PlantedFaults] = {}
    """Both by layer."""


class Calibration(Agreement, Record):
    """A sheet's agreement figures. With no transcript behind its rows, it vouches for a judge but corrects nothing."""

    passed: bool
    min_kappa: float
    skipped: int
    judges: dict[str, Agreement]
    disagreements: list[str]
    judge_digest: str | None = None


def layer_sample(evidence: Evidence, draw: Draw, layer: str, key_of: Callable[[str], str]) -> LayerSample | None:
    trials = [each for stratum in JudgedLayer.of(layer, evidence).strata(draw) for each in stratum]
    sampled = list({each.subject: each.by_people[layer] for each in trials if each.key in draw.sample}.values())
    # A handful of labels says next to nothing, unless they are all there is to label.
    if not sampled or len(sampled) < min(ENOUGH_GOOD, len({each.subject for each in trials})):
        return None
    by_case: dict[str, list[list[JudgedTrial]]] = defaultdict(lambda: [[], [], []])
    for each in trials:
        by_case[each.key[0]][0 if each.passed_every_judge else 1 if each.by_judges[layer] else 2].append(each)
    cases = {key_of(case_id): [draw.counts(kind, layer)[:3] for kind in kinds] for case_id, kinds in by_case.items()}
    good, bad = sampled.count(True), sampled.count(False)
    return LayerSample.model_validate(
        {"good": good, "bad": bad, "independence": round(independence(trials), 4), "cases": dict(sorted(cases.items()))}
    )


def newest_of_each(measurements: Iterable[Measurement]) -> list[Measurement]:
    newest = {(each.judge, each.of): each for each in sorted(measurements, key=lambda each: each.at)}
    return sorted(newest.values(), key=lambda each: each.at)


def stored_measurements(store: Store, judge: str) -> list[Measurement]:
    folder = keys.under(keys.JUDGES, judge)
    return newest_of_each(store.get(f"{folder}/{name}", Measurement) for name in store.children(folder))


def store_measurement(store: Store, measurement: Measurement) -> None:
    store.write_bytes(
        keys.record(keys.under(keys.JUDGES, measurement.judge), measurement.of), measurement.model_dump_json().encode()
    )


def _samples(measurements: Sequence[Measurement], layer: str) -> list[LayerSample]:
    return [each.labels[layer] for each in measurements if layer in each.labels][-_NEWEST_USED:]


def measured_layer(measurements: Sequence[Measurement], layer: str, cases: Mapping[str, str]) -> MeasuredLayer:
    """From real labels alone, on the cases that are still as they were. `cases` gives the id for each one's key.

    Planted faults are easier to see than real ones, so correcting by them would pass agents whose faults are subtle.
    """
    samples = _samples(measurements, layer)
    covered = frozenset(cases[key] for sample in samples for key in sample.cases if key in cases)
    return MeasuredLayer(pooled(sample.errors(cases) for sample in samples), covered)


LayerStanding = Literal[
    "measured", "measured by planted faults", "no better than chance", "too few good", "too few bad"
]


class LayerRecord(BaseModel):
    standing: LayerStanding
    passes_good: float | None
    passes_bad: float | None
    """By people's labels. None where there are too few of that kind."""


def layer_record(measurements: Sequence[Measurement], layer: str) -> LayerRecord:
    """Planted faults stand in for real ones only while people have found too few of those."""
    samples = _samples(measurements, layer)
    errors = pooled(each.errors() for each in samples)
    good, bad = sum(each.good for each in samples), sum(each.bad for each in samples)
    planted = next((each.planted[layer] for each in reversed(measurements) if layer in each.planted), PlantedFaults())
    by_planting = bad < ENOUGH_BAD <= planted.judged
    known = errors._replace(on_bad=Tally(planted.judged - planted.caught, planted.caught)) if by_planting else errors
    standing: LayerStanding = "measured" if bad >= ENOUGH_BAD else "too few bad"
    if (bad or by_planting) and known.is_no_better_than_chance():
        standing = "no better than chance"
    elif good < ENOUGH_GOOD:
        standing = "too few good"
    elif by_planting:
        standing = "measured by planted faults"
    return LayerRecord(
        standing=standing,
        passes_good=errors.on_good.share if good >= ENOUGH_GOOD else None,
        passes_bad=errors.on_bad.share if bad >= ENOUGH_BAD else None,
    )


def _lowest_kappa(sheets: Sequence[Calibration]) -> float:
    """A later sheet clears only the judges that it measured."""
    kappas = {name: each.kappa for sheet in sheets for name, each in sheet.judges.items() if each.kappa is not None}
    return min([sheets[-1].kappa or 0, *kappas.values()])


def calibration_status(
    store: Store, judge: str, min_kappa: float, layers: Collection[str] | None = None
) -> CalibrationStatus:
    """In the layers that it judges. By default, those in which it has been measured."""
    measurements, sheets = (
        stored_measurements(store, judge),
        store.all(keys.under(keys.CALIBRATIONS, judge), Calibration),
    )
    measured = {layer for each in measurements for layer in (*each.labels, *each.planted)}
    standings = {layer_record(measurements, layer).standing for layer in (measured if layers is None else layers)}
    if "no better than chance" in standings:
        return "failed"
    if standings and standings <= {"measured", "measured by planted faults"}:
        return "calibrated"
    if sheets:
        kappa = _lowest_kappa(sheets)
        return "calibrated" if kappa >= min_kappa else "failed" if kappa <= 0 else "partly calibrated"
    if measured:
        return "partly calibrated"
    others = {*store.children(keys.JUDGES), *store.children(keys.CALIBRATIONS)} - {judge}
    return "changed since calibration" if others else "never calibrated"
