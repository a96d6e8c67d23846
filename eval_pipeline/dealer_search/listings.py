"""A user's own listings, from CSV, xlsx, Parquet or JSON."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import InputError, describe
from eval_pipeline.common.limits import MAX_TABLE_BYTES
from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.dealer_search.attributes import ATTRIBUTES, CATEGORIES
from eval_pipeline.dealer_search.listing_columns import (
    ALIASES,
    choose_sources,
    from_title,
    gaps,
    spelled_out,
    without_unit,
)
from eval_pipeline.reading.tables import TABLE_SUFFIXES, column_key, read_table
from eval_pipeline.reading.text import opening, parse_json, read_json_lines, read_text

Rows = list[tuple[str, dict[str, Any]]]

_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "nan", "null", "unknown"}
_SUMMARY_ROWS = {"total", "totals", "subtotal", "grand total", "sum", "average"}
_YES_NO = {"true": True, "yes": True, "y": True, "1": True, "false": False, "no": False, "n": False, "0": False}
_NUMBER = {
    ".": re.compile(r"-?([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d+)?([eE][-+]?\d\d?)?"),
    ",": re.compile(r"-?([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d+)?([eE][-+]?\d\d?)?"),
}
_NEEDED = ("price", "year", "mileage")
"""A row in which one of these is unreadable probably has its columns shifted."""
_PLAUSIBLE = {"year": (1886, 2100), "price": (1, 1e8), "mileage": (0, 2e6), "condition_grade": (1, 5)}


class Listings(NamedTuple):
    vehicles: list[dict[str, Any]]
    unusable: list[str]
    """Why each other row is not among them."""
    notes: list[str]
    """What else in the file was not read, and what it lacks."""


def _objects(entries: Iterable[tuple[str, Any]]) -> Rows:
    rows = []
    for place, entry in entries:
        if not isinstance(entry, dict):
            raise InputError(f"{place}: a listing must be an object of attributes.")
        rows.append((place, {column_key(name): value for name, value in entry.items()}))
    return rows


def _read_rows(path: Path, headings: list[str]) -> tuple[Rows, list[str]]:
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        table = read_table(path, headings)
        ragged = [f"{path}:{line}: a value is under no heading" for line in table.ragged]
        return [(f"{path}:{line}", row) for line, row in table.rows], ragged
    if suffix in (".jsonl", ".ndjson"):
        return _objects(read_json_lines(path)), []
    if suffix == ".json":
        entries = parse_json(read_text(path, MAX_TABLE_BYTES), str(path))
    elif suffix == ".parquet":
        import pyarrow.parquet

        with opening(path, MAX_TABLE_BYTES):
            try:
                entries = pyarrow.parquet.read_table(path).to_pylist()
            except ValueError as error:
                raise InputError(f"{path}: not a readable Parquet file: {describe(error)}") from error
    else:
        raise InputError(f"{path}: cannot read listings from this kind of file. Use CSV, xlsx, Parquet or JSON.")
    if not isinstance(entries, list):
        raise InputError(f"{path}: the file must hold a list of listings.")
    return _objects((f"{path}: item {number}", entry) for number, entry in enumerate(entries, 1)), []


def _decimal_mark(path: Path, rows: Rows, sources: dict[str, str]) -> str:
    """Decided once for the file, since `12.500` alone could be either of two numbers."""
    numeric = [(name, column) for name, column in sources.items() if ATTRIBUTES[name] in (int, float)]
    cells = {(name, cell) for _, row in rows for name, column in numeric if isinstance(cell := row.get(column), str)}
    marks, doubtful = set(), []
    for name, cell in cells:
        text = without_unit(name, cell)
        fits = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        if len(fits) == 1:
            marks.add(fits[0])
        elif fits and "." in text and name in ("price", "mileage"):
            doubtful.append(cell)
    if len(marks) > 1 or (doubtful and not marks):
        why = "both a point and a comma mark decimals" if marks else f"{min(doubtful)!r} could be read two ways"
        raise InputError(f"{path}: {why}. Set inventory.decimal to '.' or ','.")
    return min(marks, default=".")


def _convert(name: str, value: Any, mark: str) -> Any:
    text, kind = unicodedata.normalize("NFKC", str(value)).strip(), ATTRIBUTES[name]
    if value is None or text.lower() in _UNKNOWN:
        return None
    if kind is str:
        return spelled_out(name, text.lower() if name in CATEGORIES else text)
    if kind is bool:
        if text.lower() not in _YES_NO:
            raise ValueError(f"{name} {text!r} is not yes or no")
        return _YES_NO[text.lower()]
    text, mark = without_unit(name, text), mark if isinstance(value, str) else "."
    if not _NUMBER[mark].fullmatch(text):
        raise ValueError(f"{name} {value!r} is not a number")
    number = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
    if name == "engine_size" and number > 100:
        number = round(number / 1000, 1)
    low, high = _PLAUSIBLE.get(name, (-1e9, 1e9))
    if not low <= number <= high:
        raise ValueError(f"{name} {value!r} is out of range")
    return round(number) if kind is int else number


def _new_id(vehicle: dict[str, Any], taken: set[str], copies: dict[str, int]) -> str:
    """From the listing's content, so that an id survives the file being sorted or added to."""
    content = vehicle.get("reference") or repr(sorted(vehicle.items()))
    while True:
        copies[content] = copies.get(content, 0) + 1
        if (vehicle_id := f"V{int(unit_hash(content, str(copies[content])) * 1e9):09d}") not in taken:
            taken.add(vehicle_id)
            return vehicle_id


def _vehicle(row: dict[str, Any], sources: dict[str, str], mark: str) -> tuple[dict[str, Any], list[str]]:
    """Its known attributes, and why any others that it gives are unknown."""
    vehicle, unread = from_title(row, sources), []
    for name, column in sources.items():
        try:
            if (value := _convert(name, row.get(column), mark)) is not None:
                vehicle[name] = value
        except ValueError as error:
            if name in _NEEDED:
                raise
            unread.append(str(error))
    return vehicle, unread


def read_listings(path: Path, config: InventoryConfig) -> Listings:
    rows, unusable = _read_rows(
        path, [*config.columns.values(), "price", "make", "model", "year", *ATTRIBUTES, *ALIASES]
    )
    present = list(dict.fromkeys(column for _, row in rows for column in row))
    sources = choose_sources(path, config, present)
    mark = config.decimal or _decimal_mark(path, rows, sources)
    try:
        constants = {name: _convert(name, value, ".") for name, value in config.constants.items()}
    except ValueError as error:
        raise InputError(f"inventory.constants: {error}.") from None
    vehicles: list[dict[str, Any]] = []
    taken: set[str] = set()
    copies: dict[str, int] = {}
    unread: list[str] = []
    for place, row in rows:
        try:
            known, reasons = _vehicle(row, sources, mark)
            if "price" not in (vehicle := constants | known):
                raise ValueError("it has no price")
            if str(next(iter(row.values()))).lower().rstrip(":") in _SUMMARY_ROWS:
                raise ValueError("it is a summary, not a vehicle")
        except ValueError as error:
            unusable.append(f"{place}: {error}")
        else:
            vehicles.append(vehicle | {"vehicle_id": _new_id(vehicle, taken, copies)})
            unread += (f"{place}: {why}" for why in reasons)
    if not vehicles:
        raise InputError(f"{path}: no row is usable. The first: {unusable[0]}.")
    notes = (
        [f"Values that could not be read, and stay unknown: {len(unread):,}. The first: {unread[0]}."] if unread else []
    )
    return Listings(vehicles, unusable, [*gaps(path, vehicles, sources, present), *notes])
