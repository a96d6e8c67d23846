"""The cells of an xlsx workbook, as text."""

import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import repeat
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from eval_pipeline.common.errors import InputError, describe
from eval_pipeline.common.limits import MAX_TABLE_BYTES, MB
from eval_pipeline.reading.number_formats import as_shown
from eval_pipeline.reading.text import opening

_MERGED = re.compile(rb"mergeCell ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_HAS_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_NEVER_CALCULATED = re.compile(rb"fullCalcOnLoad=[\"'](1|true)")


class Sheet(NamedTuple):
    rows: list[list[str]]
    faults: dict[tuple[int, int], str]
    """Why a cell has no usable value, by its line and the index of its column."""
    is_hidden: bool

    @property
    def shows_a_table(self) -> bool:
        return not self.is_hidden and sum(sum(map(bool, row)) > 1 for row in self.rows) > 1


def _text(cell: Any, shown: bool) -> str:
    value = cell.value
    if cell.data_type == "e":
        raise ValueError(f"it holds the error {value}")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, time) and not value.second:
        return value.isoformat("minutes")
    if shown and type(value) in (int, float):
        # openpyxl's copy of the built-in Accounting format lacks its semicolons.
        return as_shown(value, cell.number_format.replace("_)_(", "_);_("))
    return "" if value is None else str(value).replace("_x000D_", "")


def _cells(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Some writers state a wrong size, which would hide rows.
    sheet.reset_dimensions()
    yield from sheet.iter_rows()


def _read_cells(values: Any, formulas: Any, shown: bool, zero_is_a_placeholder: bool) -> Sheet:
    sheet = Sheet([], {}, values.sheet_state != "visible")
    written = _cells(formulas) if formulas else repeat(())
    for line, (row, as_written) in enumerate(zip(_cells(values), written, strict=False), 1):
        sheet.rows.append(texts := [])
        for at, cell in enumerate(row):
            try:
                unset = (cell.value is None and cell.data_type == "n") or (cell.value == 0 and zero_is_a_placeholder)
                if unset and as_written and as_written[at].data_type == "f":
                    raise ValueError(
                        "its formula has never been calculated. Open the file in a spreadsheet and save it"
                    )
                texts.append(_text(cell, shown))
            except ValueError as error:
                sheet.faults[line, at] = str(error)
                texts.append("")
    return sheet


def _fill_merged(sheet: Sheet, ranges: list[bytes]) -> None:
    """A cell that is merged down several rows belongs to each of them that holds anything."""
    from openpyxl.utils import range_boundaries

    for each in ranges:
        column, first, _, last = range_boundaries(each.decode())
        top, *below = sheet.rows[first - 1 : last] or [[]]
        for row in filter(any, below if top[column - 1 :] else ()):
            row += [""] * (column - len(row))
            row[column - 1] = top[column - 1]


def _read(file: BinaryIO, shown: bool) -> dict[str, Sheet]:
    from openpyxl import load_workbook

    archive = zipfile.ZipFile(file)
    if sum(entry.file_size for entry in archive.infolist()) > MAX_TABLE_BYTES:
        raise ValueError(f"it unpacks to over {MAX_TABLE_BYTES // MB} MB")
    # Programs that write formulas leave no value or a 0, and ask for them all to be calculated on opening.
    placeholders = any(
        _NEVER_CALCULATED.search(archive.read(name)) for name in archive.namelist() if name.endswith("workbook.xml")
    )
    values, formulas = (load_workbook(file, read_only=True, data_only=cached) for cached in (True, False))
    sheets = {}
    for each in values.worksheets:
        # openpyxl tells of merged cells only if it holds the whole workbook in memory.
        source = archive.read(each._worksheet_path)
        written = formulas[each.title] if _HAS_FORMULA.search(source) else None
        sheets[each.title] = _read_cells(each, written, shown, placeholders)
        _fill_merged(sheets[each.title], _MERGED.findall(source))
    return sheets


def read_sheets(path: Path, shown: bool) -> dict[str, Sheet]:
    """By title. With `shown`, a number is as its cell shows it, such as £7,500."""
    with opening(path, MAX_TABLE_BYTES), path.open("rb") as file:
        try:
            return _read(file, shown)
        except Exception as error:
            raise InputError(f"{path}: not a readable xlsx workbook: {describe(error)}") from error
