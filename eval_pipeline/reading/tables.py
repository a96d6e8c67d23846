"""CSV and xlsx sheets, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.files import write_whole
from eval_pipeline.common.limits import MAX_LINE_BYTES, MB
from eval_pipeline.privacy.scrubbing import scrub
from eval_pipeline.reading.text import opening, read_sheet_text
from eval_pipeline.reading.workbooks import read_sheets

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 30
_ERRORS = frozenset("#REF! #NAME? #VALUE! #DIV/0! #N/A #NUM! #NULL! #SPILL!".split())
# A spreadsheet runs a cell that starts with one of these.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

# The limit is the whole process's, so it is set once and not by whichever reader happens to run first.
csv.field_size_limit(MAX_LINE_BYTES)

NumberedRows = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: list[tuple[int, dict[str, str]]]
    """Each row's line number and its filled cells."""
    ragged: list[int]
    """Lines with a value under no heading, which usually means shifted columns."""
    delimiter: str | None
    faults: list[tuple[int, str, str]]
    """The line and column of each cell that has no usable value, and why."""
    other_sheets: Sequence[str] = ()
    """Those of the workbook that are in view, and look like tables too."""

    def refuse_ragged_rows(self) -> None:
        if self.ragged:
            raise InputError(
                f"{self.path}:{self.ragged[0]}: the row has a value under no heading. "
                "Name the column, or put quotes around text that holds the separator."
            )


def column_key(heading: str) -> str:
    """`Fuel Type`, `fuelType` and `FUEL_TYPE` are one column."""
    return re.sub(r"[\W_]+", "", heading).lower()


def _csv_rows(path: Path, text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: not valid CSV ({error}). Check this row's quotes.") from error


def _find_header(rows: NumberedRows, known: Collection[str]) -> tuple[int, int]:
    """The number of known headings in the likeliest header row, and its line."""
    scores = [
        (len({column_key(cell) for cell in row}.intersection(known)), line)
        for line, row in islice(rows, _ROWS_ABOVE_HEADER)
    ]
    return max(scores, key=lambda score: score[0], default=(0, 0))


def _is_a_header(cells: list[str], known: Collection[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(set(filled)) > 1 and all(column_key(cell) in known for cell in filled)


def _build(
    path: Path,
    rows: NumberedRows,
    known: Collection[str],
    header_line: int,
    delimiter: str | None,
    faults: dict[tuple[int, int], str],
) -> Table:
    columns: list[str] = []
    found, ragged = [], []
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if line == header_line:
            columns = [column_key(cell) for cell in cells]
            if repeated := [name for name in columns if name and columns.count(name) > 1]:
                raise InputError(f"{path}:{line}: the column {repeated[0]!r} appears twice. Rename one.")
            header = cells
        elif line > header_line and any(cells) and cells != header:
            if _is_a_header(cells, known):
                raise InputError(f"{path}:{line}: this is a second header, unlike the first. Keep one table per file.")
            faults |= {(line, at): f"it holds the error {cell}" for at, cell in enumerate(cells) if cell in _ERRORS}
            filled = {name: cell for name, cell in zip(columns, cells, strict=False) if cell}
            # pandas writes its row numbers under an empty first heading.
            if any(cells[len(columns) :]) or not filled.pop("", "0").isdigit():
                ragged.append(line)
            elif filled:
                found.append((line, filled))
    named = [(line, "".join(columns[at : at + 1]), why) for (line, at), why in faults.items() if line >= header_line]
    return Table(path, [name for name in columns if name], found, ragged, delimiter, named)


def read_table(path: Path, headings: Sequence[str], numbers_as_shown: bool = False) -> Table:
    """Read the table whose header best fits `headings`, whatever its separator or the rows above it."""
    known = {column_key(heading) for heading in headings}
    missing = InputError(f"{path}: found no header row. It needs columns such as {', '.join(headings[:6])}.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        sheets = read_sheets(path, numbers_as_shown)
        headers = {title: _find_header(enumerate(sheet.rows, 1), known) for title, sheet in sheets.items()}
        best = max((score for score, _ in headers.values()), default=0)
        if not best:
            raise missing
        titles = [title for title, (score, _) in headers.items() if score >= min(best, 2)]
        if len(titles) > 1:
            raise InputError(f"{path}: the sheets {' and '.join(titles)} each hold a table. Keep one per file.")
        sheet = sheets[titles[0]]
        table = _build(path, enumerate(sheet.rows, 1), known, headers[titles[0]][1], None, sheet.faults)
        others = [title for title, each in sheets.items() if each is not sheet and each.shows_a_table]
        return replace(table, other_sheets=others)
    text = read_sheet_text(path)
    headers = {mark: _find_header(_csv_rows(path, text[:MB], mark, False), known) for mark in _DELIMITERS}
    delimiter = max(headers, key=lambda mark: headers[mark][0])
    if not headers[delimiter][0]:
        raise missing
    return _build(path, _csv_rows(path, text, delimiter, True), known, headers[delimiter][1], delimiter, {})


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a sheet whose text no spreadsheet will run as a formula."""
    with opening(path), io.StringIO() as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            cells = (scrub(cell) if isinstance(cell, str) else cell for cell in row)
            writer.writerow([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells])
        write_whole(path, file.getvalue().encode("utf-8-sig"))
