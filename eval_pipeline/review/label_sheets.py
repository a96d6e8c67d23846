"""A draw of transcripts as a blind sheet, for labelling away from the page."""

import re
import uuid
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.measurements import Calibration
from eval_pipeline.evaluation.participants import judge_digest
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.draw import Draw
from eval_pipeline.grading.grade import Check, Status
from eval_pipeline.reading.tables import Table, write_csv
from eval_pipeline.review.calibration import (
    LABELS,
    NO_LABEL,
    Comparison,
    calibrate,
    exported_as,
    read_labelled_table,
    summarize,
)
from eval_pipeline.review.labelling import Labelling
from eval_pipeline.review.questions import question_text, readable
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

# A spreadsheet cell holds 32,767 characters, so a long conversation runs on into further columns.
_CELL = 32_000


class LabelSheet(Record):
    """The half of a sheet that its labellers do not see."""

    evaluation: str
    subjects: dict[str, str]
    """By the row's item."""


def export_sheet(labelling: Labelling, path: Path, size: int) -> tuple[int, int]:
    """One row to a transcript. Returns how many there are, and how many of them the verdict needs."""
    evaluation, (_, queue) = labelling.evaluation, labelling.standing()
    if path.exists():
        raise InputError(f"{path} already exists and may hold labels. Choose another name.")
    if not labelling.trials:
        raise InputError(f"{evaluation.name} has no judgments to label. Run a gate with a judge first.")
    if not queue.trials:
        raise InputError(f"Every judged transcript of {evaluation.name} has a label already.")
    sheet_id = f"s{uuid.uuid4().hex[:8]}"
    subjects = {f"{sheet_id}-{number}": each.subject for number, each in enumerate(queue.trials[:size], 1)}
    texts = {
        subject: readable(evaluation.cases[transcript.case_id], transcript, labelling.briefing(transcript))
        for subject, transcript in labelling.transcripts(subjects.values()).items()
    }
    evaluation.store.create(
        keys.record(keys.LABEL_SHEETS, sheet_id), LabelSheet(evaluation=evaluation.name, subjects=subjects)
    )
    starts = range(0, max(map(len, texts.values())), _CELL)
    write_csv(
        path,
        ["item", "human", "question", "conversation", *(f"continued {n}" for n in range(1, len(starts)))],
        (
            [
                item,
                "",
                "\n".join(
                    f"{each.grader}: {question_text(evaluation.plan, each)}" for each in labelling.opinions(subject)
                ),
                *(texts[subject][start : start + _CELL] for start in starts),
            ]
            for item, subject in subjects.items()
        ),
    )
    return len(subjects), queue.needed


def sheet_behind(table: Table, store: Store) -> LabelSheet | None:
    name = None if "judge" in table.columns else exported_as(table, store, keys.LABEL_SHEETS)
    return store.get(name, LabelSheet) if name else None


def _answers(cell: str, checks: Collection[Check], place: str) -> dict[Check, bool]:
    """Pass or fail for every question, or the names of those that fail."""
    if (said := cell.lower().rstrip(".")) in LABELS:
        return dict.fromkeys(checks, LABELS[said])
    names = {check.grader.lower() for check in checks}
    failed = (
        {said} if said in names else set(re.findall(r"[^\s,;/+&]+", re.sub(r"^fail(ed|s)?\b:?", "", said))) - {"and"}
    )
    if not failed or not failed <= names:
        raise InputError(
            f"{place}: human: {cell!r} is not a label. "
            f"Write pass, fail, or which of these fail: {', '.join(check.grader for check in checks)}."
        )
    return {check: check.grader.lower() not in failed for check in checks}


class _Row(NamedTuple):
    line: int
    item: str
    subject: str
    answers: dict[Check, bool]
    by: str | None
    note: str


def _labelled_rows(table: Table, sheet: LabelSheet, labelling: Labelling) -> list[_Row]:
    rows, subjects = [], dict(sheet.subjects)
    in_words = any(row.get("human", "").isalpha() and LABELS.get(row["human"].lower()) for _, row in table.rows)
    for line, row in table.rows:
        if (subject := subjects.pop(row["item"].lower(), None)) is None:
            raise InputError(f"{table.path}:{line}: the item {row['item']} is unknown, or appears twice.")
        if row.get("human", "").lower() not in NO_LABEL:
            place = f"{table.path}:{line}: item {row['item']}"
            if in_words and row["human"].startswith("1"):
                raise InputError(f"{place}: human: 1 could mean a pass, or that the first question fails. Use words.")
            answers = _answers(row["human"], labelling.opinions(subject), place)
            rows.append(_Row(line, row["item"], subject, answers, row.get("by"), row.get("note", "")))
    return rows


def _comparisons(rows: list[_Row], labelling: Labelling) -> list[Comparison]:
    """Each row is weighted by the share of its stratum that was labelled."""
    strata = Draw.of(labelling.evaluation.evidence).strata
    stratum_of = {each.subject: at for at, stratum in enumerate(strata) for each in stratum}
    sizes, drawn = Counter(stratum_of.values()), Counter(stratum_of[row.subject] for row in rows)
    return [
        Comparison(
            check.grader,
            row.answers[check],
            opinion.status is Status.PASS,
            row.line,
            f"Item {row.item}, case {labelling.trials[row.subject][0]}: {opinion.reason}",
            sizes[stratum_of[row.subject]] / drawn[stratum_of[row.subject]],
        )
        for row in rows
        for check, opinion in labelling.opinions(row.subject).items()
    ]


def _import_labels(workspace: Workspace, table: Table, sheet: LabelSheet, by: str, min_kappa: float) -> Calibration:
    """Nothing is stored unless every row can be read. It passes unless the judge is no better than chance."""
    evaluation = Evaluation.open(workspace.store, sheet.evaluation)
    labelling = Labelling(evaluation, workspace.judge_record)
    rows = _labelled_rows(table, sheet, labelling)
    result = summarize(table, _comparisons(rows, labelling), min_kappa)
    for row in rows:
        held = evaluation.evidence.reference.labels.get(row.subject, {})
        if any(check.name not in held or held[check.name].passed != passed for check, passed in row.answers.items()):
            labelling.give(row.subject, row.answers, row.by or by, row.note)
    labelling.measure_the_judge()
    result.judge_digest = evaluation.plan.digests.judge
    result.passed = workspace.judge_record.status(evaluation.judged_layers, result.judge_digest) != "failed"
    return result


def record_sheet(workspace: Workspace, path: Path, by: str) -> Calibration:
    """Against the judge that the sheet came from, or else the configured one."""
    if (judge := workspace.config.judge) is None:
        raise InputError(f"{workspace.project.path}: there is no judge to record a calibration for.")
    table = read_labelled_table(path)
    if sheet := sheet_behind(table, workspace.store):
        return _import_labels(workspace, table, sheet, by, judge.min_kappa)
    result = calibrate(table, workspace.store, judge.min_kappa)
    result.judge_digest = result.judge_digest or judge_digest(workspace.project)
    workspace.store.push(keys.under(keys.CALIBRATIONS, result.judge_digest), result)
    return result
