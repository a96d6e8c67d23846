"""The store's evidence as rows, for DataFrames. Nothing here is stored."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_type_hints

from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.batches import Batch
from eval_pipeline.production.monitoring import Measured
from eval_pipeline.production.scores import ScoredBatch
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import as_json

_DTYPES: dict[Any, str] = {
    str: "str",
    str | None: "str",
    int: "int64",
    float: "float64",
    float | None: "float64",
    bool: "bool",
    bool | None: "boolean",
    datetime: "datetime64[us, UTC]",
    list[str]: "object",
}


class CaseRow(NamedTuple):
    case_id: str
    category: str
    tags: list[str]
    inputs: list[str]
    known_failure: str | None
    as_json: str


class ResultRow(NamedTuple):
    candidate: str
    evaluation: str
    case_id: str
    category: str
    trial: int
    status: str
    reasons: list[str]
    latency_s: float | None
    cost_usd: float | None


class SessionRow(NamedTuple):
    batch: int
    session_id: str
    ended_at: datetime
    state: str
    passed: bool | None
    breached: bool
    failed_graders: list[str]


class MetricRow(NamedTuple):
    batch: int
    read_until: datetime
    metric: str
    source: str
    value: float
    samples: int


def dtypes(row: type) -> dict[str, str]:
    return {name: _DTYPES[hint] for name, hint in get_type_hints(row).items()}


def frame(row: type, rows: Iterable[Any]) -> Any:
    import pandas

    return pandas.DataFrame(list(rows), columns=list(dtypes(row))).astype(dtypes(row))


def case_rows(cases: Sequence[Case]) -> Iterator[CaseRow]:
    for case in cases:
        yield CaseRow(case.id, case.category, case.tags, case.inputs, case.known_failure, as_json(case.as_written()))


def result_rows(evaluation: Evaluation, layer: str) -> Iterator[ResultRow]:
    """Each trial that counts in the layer, with people's labels in place of judgments."""
    evidence, plan = evaluation.evidence, evaluation.plan
    for case_id, statuses in evidence.layer_statuses(layer).items():
        checklist = evidence.checklists[case_id]
        checks = [check for check in checklist.checks if check.layer == layer]
        for trial, status in enumerate(statuses):
            found = evidence.findings((case_id, trial), checks)
            reasons = [each.reason for each in found if each.status in (Status.FAIL, Status.ERROR)]
            measures = grades.measures if (grades := evidence.grades.get((case_id, trial))) else None
            seconds = [each for each in measures.latencies_s if each is not None] if measures else []
            figures = sum(seconds) if seconds else None, measures.usage.cost_usd if measures else None
            yield ResultRow(
                plan.candidate, plan.id, case_id, checklist.category, trial, status.value, reasons, *figures
            )


def scored_batches(store: Store, batches: Iterable[Batch]) -> list[ScoredBatch]:
    done = store.count(keys.SCORED)
    return [store.numbered(keys.SCORED, each.number, ScoredBatch) for each in batches if each.number <= done]


def session_rows(store: Store, batches: Iterable[Batch]) -> Iterator[SessionRow]:
    """Each session once, as it stood when it closed."""
    for batch in scored_batches(store, batches):
        for each in batch.scores(store):
            if each.state:
                at, failed = datetime.fromtimestamp(each.ended_at, UTC), [mark.grader for mark in each.failed]
                yield SessionRow(batch.number, each.session_id, at, each.state, each.passed(), each.breached, failed)


def metric_rows(store: Store, batches: Iterable[Batch]) -> Iterator[MetricRow]:
    done = store.count(keys.MEASURED)
    for batch in (each for each in batches if each.number <= done):
        at = datetime.fromtimestamp(batch.read_until, UTC)
        for each in store.numbered(keys.MEASURED, batch.number, Measured).readings:
            yield MetricRow(batch.number, at, each.metric, each.source, each.value, each.samples)
