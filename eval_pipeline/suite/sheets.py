"""Cases kept one to a row in a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_pipeline.errors import InputError
from eval_pipeline.reading.tables import column_key, read_table
from eval_pipeline.reading.text import parse_json
from eval_pipeline.reading.validation import suggestion
from eval_pipeline.reading.yaml_files import parse_yaml
from eval_pipeline.suite.expectations import Expect

_CASE_COLUMNS = (
    "id",
    "input",
    "category",
    "tags",
    "description",
    "context",
    "persona",
    "goal",
    "max_turns",
    "setup",
    "stubs",
    "if_asked",
)
_FIELDS = {column_key(name): name for name in (*_CASE_COLUMNS, *Expect.model_fields)}
_FIELDS |= dict.fromkeys(("note", "notes", "comment", "comments", "remarks"), "description")
_FIELDS |= dict.fromkeys(("question", "prompt", "query"), "input")
_NAME_LISTS = ("tags", "tools", "allow_tools", "forbidden_tools", "graders", "may_change")
_IN_YAML = ("context", "results", "setup", "stubs", "state", "any_of", "custom")
_HOLDS_A_MATCHER = re.compile(r"[\[{].*\$(any_of|regex)\W", re.S)
_PHRASE_LISTS = ("contains", "not_contains", "assertions")


def _parse_cell(field: str, cell: str, place: str) -> Any:
    is_structured = field in _IN_YAML or (field in _NAME_LISTS and cell.startswith(("[", "{")))
    if is_structured or (field in _PHRASE_LISTS and _HOLDS_A_MATCHER.match(cell)):
        return parse_yaml(cell, f"{place}: {field}")
    if field in _PHRASE_LISTS and cell.startswith('["'):
        return parse_json(cell, f"{place}: {field}")
    if field == "tools" and cell.lower() == "none":
        return []
    if field in _NAME_LISTS or field in _PHRASE_LISTS:
        # A phrase may hold a comma; a name may not.
        separators = r"[|;\n]" if field in _PHRASE_LISTS else r"[|;,\n]"
        return [part.strip() for part in re.split(separators, cell) if part.strip()]
    return cell


def read_case_sheet(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    table = read_table(path, list(_FIELDS.values()))
    for column in table.columns:
        if column not in _FIELDS:
            raise InputError(f"{path}: unknown column {column!r}. {suggestion(column, list(_FIELDS.values()))}")
    if twice := [name for name, count in Counter(map(_FIELDS.get, table.columns)).items() if count > 1]:
        raise InputError(f"{path}: two columns both mean `{twice[0]}`. Keep one.")
    table.refuse_ragged_rows()
    for line, row in table.rows:
        place = f"{path}:{line}"
        values = {_FIELDS[column]: _parse_cell(_FIELDS[column], cell, place) for column, cell in row.items()}
        expect = {field: values.pop(field) for field in Expect.model_fields if field in values}
        yield place, values | {"expect": expect}
