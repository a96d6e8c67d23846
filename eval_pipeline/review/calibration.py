"""How well a judge agrees with the labels in a sheet."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from eval_pipeline.common.errors import InputError, shorten
from eval_pipeline.evaluation.measurements import Calibration
from eval_pipeline.gate.agreement import measure_agreement
from eval_pipeline.reading.tables import Table, read_table
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

LABELS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "y", "pass", "passed"), True),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "no", "n", "fail", "failed"), False),
}
NO_LABEL = ("", "-", "na", "n/a", "nan", "null", "none", "#n/a")


class SheetItem(BaseModel):
    judge: str
    case_id: str
    passed: bool
    reason: str


class Sheet(Record):
    """The hidden half of a sheet that 0.1.0 exported: a row to each judgment, with no tie to its transcript."""

    judge_digest: str
    items: dict[str, SheetItem]
    population: dict[str, dict[bool, int]]


class Comparison(NamedTuple):
    judge: str
    by_human: bool
    by_judge: bool
    line: int
    detail: str
    weight: float = 1


def read_labelled_table(path: Path) -> Table:
    table = read_table(path, ["human", "judge", "item", "id", "grader"])
    if "human" not in table.columns:
        raise InputError(f"{path}: there is no `human` column.")
    table.refuse_ragged_rows()
    return table


def exported_as(table: Table, store: Store, folder: str) -> str | None:
    """The key of the sheet that all its items are from."""
    names = {f"{row.get('item', '').partition('-')[0].lower()}.json" for _, row in table.rows}
    return f"{folder}/{min(names)}" if len(names) == 1 and min(names) in store.children(folder) else None


def _label(table: Table, line: int, row: dict[str, str], column: str) -> bool | None:
    cell = row.get(column, "").lower()
    if cell not in LABELS and cell not in NO_LABEL:
        raise InputError(
            f"{table.path}:{line}: {column}: {row[column]!r} is not a label. Write pass or fail, or 1 or 0."
        )
    return LABELS.get(cell)


def _comparisons(table: Table, sheet: Sheet | None) -> list[Comparison]:
    found, items = [], dict(sheet.items) if sheet else {}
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
            found.append(Comparison(judge, by_human, by_judge, line, detail))
    if sheet is None:
        return found
    drawn = Counter((each.judge, each.by_judge) for each in found)
    return [
        each._replace(weight=sheet.population[each.judge][each.by_judge] / drawn[each.judge, each.by_judge])
        for each in found
    ]


def summarize(table: Table, comparisons: list[Comparison], min_kappa: float) -> Calibration:
    if not comparisons:
        raise InputError(f"{table.path}: no row has both labels. Fill in the `human` column with pass or fail.")
    by_judge: dict[str, list[tuple[bool, bool, float]]] = defaultdict(list)
    for each in comparisons:
        by_judge[each.judge].append((each.by_human, each.by_judge, each.weight))
    overall = measure_agreement([triple for triples in by_judge.values() for triple in triples])
    judges = {name: measure_agreement(triples) for name, triples in sorted(by_judge.items())}
    return Calibration(
        **dict(overall),
        passed=all(each.kappa is None or each.kappa >= min_kappa for each in [overall, *judges.values()]),
        min_kappa=min_kappa,
        skipped=len(table.rows) - len({each.line for each in comparisons}),
        judges=judges,
        disagreements=[
            f"line {each.line}: {each.judge} {'passed' if each.by_judge else 'failed'} it. {shorten(each.detail, 200)}"
            for each in comparisons
            if each.by_human != each.by_judge
        ],
    )


def calibrate(table: Table, store: Store | None, min_kappa: float) -> Calibration:
    """For a sheet whose rows give the judge's verdict and no transcript. It stores nothing."""
    sheet = None
    if "judge" not in table.columns:
        if not store or not (name := exported_as(table, store, keys.CALIBRATION_SHEETS)):
            raise InputError(
                f"{table.path}: it needs a `judge` column, "
                "or the `item` column of one sheet exported from this project."
            )
        sheet = store.get(name, Sheet)
    result = summarize(table, _comparisons(table, sheet), min_kappa)
    if result.kappa is None:
        raise InputError(f"{table.path}: every label is the same, so agreement cannot be measured. Add the other kind.")
    result.judge_digest = sheet.judge_digest if sheet else None
    return result
