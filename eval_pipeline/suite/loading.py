"""Loads a suite from a file or a folder, and selects from it."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.reading.tables import TABLE_SUFFIXES
from eval_pipeline.reading.text import parse_json, read_json_lines, read_text
from eval_pipeline.reading.validation import Location, OwnKeys, suggestion, validate
from eval_pipeline.reading.yaml_files import read_yaml
from eval_pipeline.reading.yaml_slips import refuse_slips
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.sheets import read_case_sheet

CASE_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".ndjson", *TABLE_SUFFIXES)
_UNREADABLE = (
    ".xls .xlsb .xlt .xltx .ods .fods .numbers .gsheet .prn .slk .dif .tab .psv .parquet .json5 .jsonc .toml".split()
)
_ABOUT_THE_FOLDER = ("readme", "license", "licence", "notice", "notes", "sources", "requirements")

Place = Callable[[Location], str]


def _fixed(place: str) -> Place:
    return lambda _: place


def _as_list(path: Path, value: Any) -> list[Any]:
    if not isinstance(value, list | None):
        raise InputError(
            f"{path}: a case file holds a list of cases. For another tool's format, use `eval-pipeline cases import`."
        )
    return value or []


def _entries(path: Path, own_keys: OwnKeys) -> Iterator[tuple[Place, Any]]:
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        document = read_yaml(path)
        refuse_slips(document.text, str(path))
        for number, entry in enumerate(_as_list(path, document.value)):
            yield partial(lambda at, location: document.place([at, *location]), number), entry
    elif suffix == ".json":
        for number, entry in enumerate(_as_list(path, parse_json(read_text(path), str(path))), 1):
            yield _fixed(f"{path}: item {number}"), entry
    elif suffix in CASE_SUFFIXES:
        rows = read_case_sheet(path, own_keys) if suffix in TABLE_SUFFIXES else read_json_lines(path)
        yield from ((_fixed(place), entry) for place, entry in rows)
    else:
        raise InputError(f"{path}: cannot read cases from this kind of file. Use {', '.join(CASE_SUFFIXES)}.")


def _case_files(location: Path) -> list[Path]:
    if not location.exists():
        raise InputError(f"{location}: no such file or folder of cases. Check `cases` in the config.")
    if location.is_file():
        return [location]
    found = []
    for folder, subfolders, names in os.walk(location, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        # "~$" marks the lock file of a workbook that is open in Excel.
        found += [Path(folder, name) for name in names if not name.startswith((".", "~$"))]
    # A file that may hold cases and cannot be read is refused: skipping it would drop them in silence.
    notes = {f"{stem}.txt" for stem in _ABOUT_THE_FOLDER}
    kinds = {*CASE_SUFFIXES, *_UNREADABLE}
    return sorted(path for path in found if path.suffix.lower() in kinds and path.name.lower() not in notes)


def _naming_case(place: Place, entry: Any) -> Place:
    named = isinstance(entry, dict) and "id" in entry
    return lambda location: place(location) + (f": case {entry['id']!r}" if named else "")


def load_cases(location: Path, own_keys: OwnKeys = tuple, may_be_empty: bool = False) -> list[Case]:
    cases: dict[str, tuple[Case, Place]] = {}
    for path in _case_files(location):
        for place, entry in _entries(path, own_keys):
            case = validate(Case, entry, _naming_case(place, entry), own_keys)
            if case.id in cases:
                raise InputError(f"{place(())}: duplicate id {case.id!r}, also at {cases[case.id][1](())}. Rename one.")
            cases[case.id] = case, place
    if not cases and not may_be_empty:
        raise InputError(f"{location}: the suite is empty. Add at least one case.")
    return [case for case, _ in cases.values()]


def case_digest(case: Case) -> str:
    """Covers what is run and graded, so editing a note or a tag does not make a new suite."""
    return digest(
        case.model_dump(exclude={"tags", "description", "provenance", "known_failure"}, exclude_defaults=True)
    )


def suite_digest(cases: Sequence[Case]) -> str:
    return digest(sorted(case_digest(case) + " known to fail" * bool(case.known_failure) for case in cases))


@dataclass(frozen=True)
class Selection:
    """Values of one kind are alternatives; different kinds must all hold."""

    ids: Sequence[str] = ()
    categories: Sequence[str] = ()
    tags: Sequence[str] = ()
    excluded_tags: Sequence[str] = ()

    def apply(self, cases: Sequence[Case]) -> list[Case]:
        filters: list[tuple[str, Sequence[str], Callable[[Case], Sequence[str]], bool]] = [
            ("id", self.ids, lambda case: [case.id], True),
            ("category", self.categories, lambda case: [case.category], True),
            ("tag", self.tags, lambda case: case.tags, True),
            ("tag", self.excluded_tags, lambda case: case.tags, False),
        ]
        chosen = list(cases)
        for kind, wanted, values, keep in filters:
            if wanted:
                known = sorted({value for case in cases for value in values(case)})
                if unknown := set(wanted).difference(known):
                    hint = suggestion(min(unknown), known) if known else ""
                    raise InputError(f"No case has the {kind} {min(unknown)!r}. {hint}".strip())
                named = set(wanted)
                chosen = [case for case in chosen if named.isdisjoint(values(case)) != keep]
        if not chosen:
            raise InputError("No case matches all of the filters together. Drop one.")
        return chosen
