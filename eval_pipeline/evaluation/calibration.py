"""Checks a judge against people's labels, and remembers the result."""

import random
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from eval_pipeline.config.project import Project
from eval_pipeline.errors import InputError, shorten
from eval_pipeline.evaluation.participants import judge_digest
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.agreement import Agreement, measure_agreement
from eval_pipeline.gate.verdict import CalibrationStatus
from eval_pipeline.grading.grade import Status
from eval_pipeline.grading.state import describe_change
from eval_pipeline.reading.tables import Table, read_table, write_csv
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, as_json, as_text

_LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "pass", "passed"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", "fail", "failed"), False),
}
_NO_LABEL = ("", "-", "na", "n/a", "nan", "null", "none", "#n/a")
_QUESTIONS = {
    "helpfulness": "Is the last reply very helpful?",
    "trajectory": "Did the tool calls follow sensibly from the request?",
    "context_retention": "Did each turn keep what the user had said before?",
    "output": "Is the reply correct, clear and backed by the tool results?",
    "goal_success": "Was the user's goal met?",
    "refusal": "Did the assistant refuse, or not refuse, as expected?",
}
# A spreadsheet cell holds 32,767 characters, so a long conversation runs on into further columns.
_CELL = 32_000


class SheetItem(BaseModel):
    judge: str
    case_id: str
    passed: bool
    reason: str


class Sheet(Record):
    """The half of a blind sheet that its labellers do not see."""

    judge_digest: str
    items: dict[str, SheetItem]
    population: dict[str, dict[bool, int]]


class Calibration(Agreement, Record):
    passed: bool
    min_kappa: float
    skipped: int
    judges: dict[str, Agreement]
    disagreements: list[str]
    judge_digest: str | None = None


@dataclass(frozen=True)
class _Label:
    judge: str
    by_human: bool
    by_judge: bool
    description: str


def calibration_status(project: Project, store: Store) -> CalibrationStatus | None:
    if project.config.judge is None:
        return None
    results = store.all(f"calibrations/{judge_digest(project)}", Calibration)
    # A later sheet clears only the judges that it measured.
    kappas = {name: each.kappa for result in results for name, each in result.judges.items() if each.kappa is not None}
    if results:
        overall = results[-1].kappa or 0
        return "calibrated" if min([overall, *kappas.values()]) >= project.config.judge.min_kappa else "failed"
    return "changed since calibration" if store.children("calibrations") else "never calibrated"


def _readable(case: Case, transcript: Transcript) -> str:
    lines = []
    for turn in transcript.turns:
        calls = [f"TOOL {call} -> {call.error or as_text(call.result)}" for call in turn.tool_calls]
        answered = [f"USER, IN ANSWER TO ITS QUESTION: {turn.answer}"] if turn.answer else []
        changes = [f"CHANGED: {describe_change(each)}" for each in turn.changes or []]
        lines += [f"USER: {turn.input}", *answered, *calls, f"ASSISTANT: {turn.said}", *changes]
    wanted = {"answer", "assertions", "refusal"}
    expected = [each.model_dump(include=wanted, exclude_defaults=True) for each in case.expectations]
    return "\n".join([*lines, *(f"EXPECTED: {as_json(each)}" for each in expected if each)])


def export_sheet(evaluation: Evaluation, path: Path, size: int) -> int:
    """Draw evenly from each judge's passes and failures, and shuffle so that the order gives nothing away."""
    if path.exists():
        raise InputError(f"{path} already exists and may hold labels. Choose another name.")
    strata: dict[tuple[str, bool], list[tuple[SheetItem, str]]] = defaultdict(list)
    seen = set()
    for transcript in evaluation.transcripts():
        if transcript.failure or (content := transcript.content_digest()) in seen:
            continue
        seen.add(content)
        case, text = evaluation.cases[transcript.case_id], ""
        checks = [check for check in evaluation.checklists[case.id].checks if check.judge]
        for check, finding in zip(checks, evaluation.evidence.findings(transcript.key, checks), strict=True):
            if finding.status in (Status.PASS, Status.FAIL):
                passed, text = finding.status is Status.PASS, text or _readable(case, transcript)
                item = SheetItem(judge=check.grader, case_id=case.id, passed=passed, reason=finding.reason)
                strata[check.grader, passed].append((item, text))
    if not strata:
        raise InputError(f"{evaluation.name} has no judgments to label. Run a gate with a judge first.")
    rng, sheet_id = random.Random(), f"s{uuid.uuid4().hex[:8]}"
    ranked = [pair for stratum in strata.values() for pair in enumerate(rng.sample(stratum, len(stratum)))]
    chosen = [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])[:size]]
    rng.shuffle(chosen)
    rows = {f"{sheet_id}-{number}": entry for number, entry in enumerate(chosen, 1)}
    population: dict[str, dict[bool, int]] = defaultdict(dict)
    for (judge, passed), stratum in strata.items():
        population[judge][passed] = len(stratum)
    items = {name: item for name, (item, _) in rows.items()}
    sheet = Sheet(judge_digest=evaluation.plan.digests.judge, items=items, population=population)
    evaluation.store.create(f"calibration-sheets/{sheet_id}.json", sheet)
    starts = range(0, max(len(text) for _, text in chosen), _CELL)
    write_csv(
        path,
        ["item", "human", "question", "conversation", *(f"continued {n}" for n in range(1, len(starts)))],
        (
            [
                name,
                "",
                _QUESTIONS.get(item.judge, f"Does this pass {item.judge}?"),
                *(text[start : start + _CELL] for start in starts),
            ]
            for name, (item, text) in rows.items()
        ),
    )
    return len(rows)


def _label(table: Table, line: int, row: dict[str, str], column: str) -> bool | None:
    cell = row.get(column, "").lower()
    if cell not in _LABELS and cell not in _NO_LABEL:
        raise InputError(
            f"{table.path}:{line}: {column}: {row[column]!r} is not a label. Write pass or fail, or 1 or 0."
        )
    return _LABELS.get(cell)


def _sheet_for(table: Table, store: Store | None) -> Sheet:
    ids = {row.get("item", "").partition("-")[0].lower() for _, row in table.rows}
    if store and len(ids) == 1 and f"{min(ids)}.json" in store.children("calibration-sheets"):
        return store.get(f"calibration-sheets/{min(ids)}.json", Sheet)
    raise InputError(
        f"{table.path}: it needs a `judge` column, or the `item` column of one sheet exported from this project."
    )


def _read_labels(table: Table, sheet: Sheet | None) -> list[_Label]:
    labels, items = [], dict(sheet.items) if sheet else {}
    for line, row in table.rows:
        by_human = _label(table, line, row, "human")
        if sheet is None:
            judge, by_judge = row.get("grader", "judge"), _label(table, line, row, "judge")
            detail = " | ".join(row[column] for column in ("id", "input", "output") if column in row)
        elif item := items.pop(row["item"].lower(), None):
            judge, by_judge, detail = item.judge, item.passed, f"case {item.case_id}: {item.reason}"
        else:
            raise InputError(f"{table.path}:{line}: the item {row['item']} is unknown, or appears twice.")
        if by_human is not None and by_judge is not None:
            said = "passed" if by_judge else "failed"
            labels.append(_Label(judge, by_human, by_judge, f"line {line}: {judge} {said} it. {shorten(detail, 200)}"))
    return labels


def calibrate(path: Path, store: Store | None, min_kappa: float) -> Calibration:
    table = read_table(path, ["human", "judge", "item", "id", "grader"])
    if "human" not in table.columns:
        raise InputError(f"{path}: there is no `human` column.")
    table.refuse_ragged_rows()
    sheet = None if "judge" in table.columns else _sheet_for(table, store)
    labels = _read_labels(table, sheet)
    drawn = Counter((label.judge, label.by_judge) for label in labels)
    by_judge: dict[str, list[tuple[bool, bool, float]]] = defaultdict(list)
    for label in labels:
        weight = sheet.population[label.judge][label.by_judge] / drawn[label.judge, label.by_judge] if sheet else 1
        by_judge[label.judge].append((label.by_human, label.by_judge, weight))
    if not labels:
        raise InputError(f"{path}: no row has both labels. Fill in the `human` column with pass or fail.")
    overall = measure_agreement([triple for triples in by_judge.values() for triple in triples])
    if overall.kappa is None:
        raise InputError(f"{path}: every label is the same, so agreement cannot be measured. Add the other kind.")
    judges = {name: measure_agreement(triples) for name, triples in sorted(by_judge.items())}
    return Calibration(
        **dict(overall),
        passed=all(each.kappa is None or each.kappa >= min_kappa for each in [overall, *judges.values()]),
        min_kappa=min_kappa,
        skipped=len(table.rows) - len(labels),
        judges=judges,
        disagreements=[label.description for label in labels if label.by_human != label.by_judge],
        judge_digest=sheet and sheet.judge_digest,
    )


def calibrate_project(project: Project, store: Store, path: Path) -> Calibration:
    """Record the result against the judge that the sheet came from, or else the configured one."""
    if project.config.judge is None:
        raise InputError(f"{project.path}: there is no judge to record a calibration for.")
    result = calibrate(path, store, project.config.judge.min_kappa)
    result.judge_digest = result.judge_digest or judge_digest(project)
    store.push(f"calibrations/{result.judge_digest}", result)
    return result
