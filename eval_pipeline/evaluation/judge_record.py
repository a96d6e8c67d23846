"""Measures a judge by an evaluation's labels, and keeps the store and the project's record file in step."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from eval_pipeline.common.files import write_whole
from eval_pipeline.config.project import Project
from eval_pipeline.evaluation.labels import name_of_subjects
from eval_pipeline.evaluation.measurements import (
    Measurement,
    calibration_status,
    layer_sample,
    newest_of_each,
    store_measurement,
    stored_measurements,
)
from eval_pipeline.evaluation.participants import judge_digest
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.verdict import CalibrationStatus
from eval_pipeline.reading.text import opening, read_json_lines
from eval_pipeline.reading.validation import validate
from eval_pipeline.storage.store import Store


def measure(evaluation: Evaluation) -> Measurement:
    draw, reference = Draw.of(evaluation.evidence), evaluation.evidence.reference
    samples = {
        layer: layer_sample(evaluation.evidence, draw, layer, partial(evaluation.measurement_key, layer=layer))
        for layer in evaluation.judged_layers
    }
    return Measurement(
        judge=evaluation.plan.digests.judge,
        model=evaluation.plan.judge or "",
        of=name_of_subjects(evaluation.subjects.values()),
        by=sorted({label.by for key in draw.sample for label in reference.labels_of(key).values()}),
        labels={layer: sample for layer, sample in samples.items() if sample},
    )


class JudgeRecord:
    """The store holds every measurement. The file is the copy that is committed, for machines with an empty store."""

    def __init__(self, project: Project, store: Store) -> None:
        self._project, self._store, self._config = project, store, project.config.judge
        self.path: Path | None = project.resolve(self._config.record) if self._config else None

    def _in_file(self) -> Iterator[Measurement]:
        if self.path and self.path.exists():
            yield from (validate(Measurement, value, place) for place, value in read_json_lines(self.path))

    def load(self) -> None:
        """Take into the store what the file has and it lacks."""
        written = newest_of_each(self._in_file())
        held = {
            (judge, each.of): each.at
            for judge in {each.judge for each in written}
            for each in stored_measurements(self._store, judge)
        }
        for each in written:
            if each.at > held.get((each.judge, each.of), 0):
                store_measurement(self._store, each)

    def add(self, measurement: Measurement) -> None:
        self.load()
        held = next(
            (each for each in stored_measurements(self._store, measurement.judge) if each.of == measurement.of), None
        )
        if (measurement.labels, measurement.planted) != ((held.labels, held.planted) if held else ({}, {})):
            store_measurement(self._store, measurement)
        written = list(self._in_file())
        known = newest_of_each([*written, *stored_measurements(self._store, measurement.judge)])
        if self.path is None or known == written:
            return
        with opening(self.path):
            write_whole(self.path, "".join(f"{each.model_dump_json()}\n" for each in known).encode())

    def status(self, layers: Collection[str] | None = None, judge: str | None = None) -> CalibrationStatus | None:
        """`judge` is a digest, and by default that of the configured one."""
        if self._config is None:
            return None
        self.load()
        return calibration_status(self._store, judge or judge_digest(self._project), self._config.min_kappa, layers)
