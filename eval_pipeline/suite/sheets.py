"""Cases kept one to a row in a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.reading.tables import column_key, read_table
from eval_pipeline.reading.text import parse_json
from eval_pipeline.reading.validation import OwnKeys, suggestion
from eval_pipeline.reading.yaml_files import parse_yaml
from eval_pipeline.reading.yaml_slips import refuse_slips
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
    "known_failure",
)
_FIELDS = {column_key(name): name for name in (*_CASE_COLUMNS, *Expect.model_fields)}
_FIELDS |= dict.fromkeys(("note", "notes", "comment", "comments", "remarks"), "description")
_FIELDS |= dict.fromkeys(("question", "prompt", "query"), "input")
_FIELDS |= {f"expected{column_key(name)}": name for name in ("tools", "answer", "state", "refusal")}
_FIELDS |= dict.fromkeys(
    ("expectedoutput", "expectedresponse", "expectedreply", "referenceanswer", "groundtruth"), "answer"
)
_FIELDS |= {"expectedtrajectory": "tools", "caseid": "id", "testid": "id", "userinput": "input", "usermessage": "input"}
_MEANT_TO_COUNT = re.compile(
    "tool|expect|must|should|forbid|banned|allow|prohibit|never|contain|includ|exclud|assert|criteri|rubric|answer|"
    "output|respon[sd]e|reply|refus|safe|categor|^turn|arg|param|phrase|keyword|regex|input|message|prompt|context|"
    "^results$|reference|ideal|gold|type$|kind$|skip|enabled|known"
)
_TOOL_LISTS = ("tools", "allow_tools", "forbidden_tools", "graders")
_JOINED_WORDS = re.compile(r"\w_\w|[a-z][A-Z]")
_NAME_LISTS = ("tags", "tools", "allow_tools", "forbidden_tools", "graders", "may_change")
_IN_YAML = ("context", "setup", "stubs", "state", "any_of", "custom")
_HOLDS_A_MATCHER = re.compile(r"[\[{].*\$(any_of|regex)\W", re.S)
_PHRASE_LISTS = ("contains", "not_contains", "assertions")
_LIST_MARK = re.compile(r"^[ \t]*([•·▪◦][ \t]*|([-\u2013*]|\d\d?[.)])[ \t]+(?=\S))", re.M)
_QUOTED = re.compile('^["\'“\u2018`]([^"“”]+)["\'”\u2019`]$')
_MAY_BE_A_LIST = re.compile(f"(?!{_QUOTED.pattern}).*(,(?!\\d)| / )")
_NOT_OF_CASES = re.compile(r"note|read ?me|instruction|help|legend|lookup|list|summary|change", re.I)


def _names_in(text: str) -> list[str]:
    """`get_order refund` is two tools, while `Search the web` may be one."""
    return text.split() if _JOINED_WORDS.search(text) else [text]


def _parse_cell(field: str, cell: str, place: str) -> Any:
    is_structured = field in _IN_YAML or (field in _NAME_LISTS and cell.startswith(("[", "{")))
    if is_structured or (field in _PHRASE_LISTS and _HOLDS_A_MATCHER.match(cell)):
        value = parse_yaml(cell, f"{place}: {field}")
        refuse_slips(cell, f"{place}: {field}")
        return value
    if field in _PHRASE_LISTS and cell.startswith('["'):
        return parse_json(cell, f"{place}: {field}")
    if field == "tools" and cell.lower() == "none":
        return []
    if field in _NAME_LISTS or field in _PHRASE_LISTS:
        # A phrase may hold a comma; a name may not.
        separators = r"[|;\n]" if field in _PHRASE_LISTS else r"[|;,\n]"
        written = [part.strip() for part in re.split(separators, _LIST_MARK.sub("", cell)) if part.strip()]
        if field == "not_contains" and (doubtful := next(filter(_MAY_BE_A_LIST.match, written), None)):
            raise InputError(
                f"{place}: {field}: {doubtful!r} could be one phrase or several. "
                "Put | between several, or quotes around one."
            )
        parts = [_QUOTED.sub(r"\1", part) for part in written]
        return [name for part in parts for name in _names_in(part)] if field in _TOOL_LISTS else parts
    return cell


def _holds_notes(column: str) -> bool:
    """Anything that might be meant to be checked, or be a slip for a column that is, must not be passed over."""
    if column.startswith("note"):
        return True
    is_a_slip = get_close_matches(column, _FIELDS, 1, 0.8) or sorted(column) in map(sorted, _FIELDS)
    return not is_a_slip and not _MEANT_TO_COUNT.search(column)


def _own_columns(columns: list[str], own_keys: OwnKeys) -> dict[str, str]:
    names = {f"{start}{column_key(key)}": key for key in (own_keys() if columns else ()) for start in ("", "expected")}
    return {column: names[column] for column in columns if column in names}


def read_case_sheet(path: Path, own_keys: OwnKeys) -> Iterator[tuple[str, dict[str, Any]]]:
    table = read_table(path, [*dict.fromkeys(_FIELDS.values()), *_FIELDS], numbers_as_shown=True)
    if unread := [title for title in table.other_sheets if not _NOT_OF_CASES.match(title)]:
        raise InputError(
            f"{path}: the sheet {unread[0]} may hold cases, which would not be read. "
            "Move them to the other sheet, or if it holds none, start its name with `note`."
        )
    own = _own_columns([column for column in table.columns if column not in _FIELDS], own_keys)
    notes = [column for column in table.columns if column not in _FIELDS and column not in own]
    for column in notes:
        if not _holds_notes(column):
            hint = suggestion(column, sorted(set(_FIELDS.values())))
            raise InputError(
                f"{path}: unknown column {column!r}. {hint} If it holds notes, start its name with `note`."
            )
    meanings = Counter(_FIELDS[column] for column in table.columns if column in _FIELDS)
    if twice := [name for name, count in meanings.items() if count > 1 and name != "description"]:
        raise InputError(f"{path}: two columns both mean `{twice[0]}`. Keep one.")
    for line, column, why in table.faults:
        if column not in notes:
            raise InputError(f"{path}:{line}: {_FIELDS.get(column, 'a cell')}: {why}.")
    table.refuse_ragged_rows()
    for line, row in table.rows:
        place = f"{path}:{line}"
        noted = {column: row.pop(column) for column in notes if column in row}
        added = {key: _parse_cell("custom", row.pop(column), place) for column, key in own.items() if column in row}
        remarks = [row.pop(column) for column in list(row) if _FIELDS[column] == "description"]
        values = {_FIELDS[column]: _parse_cell(_FIELDS[column], cell, place) for column, cell in row.items()}
        expect = {field: values.pop(field) for field in Expect.model_fields if field in values} | added
        if row:
            described = {"description": "\n".join(remarks) or None, "provenance": {"notes": noted} if noted else {}}
            yield place, values | described | {"expect": expect}
