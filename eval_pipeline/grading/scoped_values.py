"""Finds the values of a key such as `dealer_id` in whatever shape a tool gives them."""

import csv
import re
from collections.abc import Iterator
from typing import Any

from eval_pipeline.calls.failures import decoded
from eval_pipeline.calls.names import words_of
from eval_pipeline.reading.tables import column_key

_NAMING_KEYS = ("name", "key", "field", "attribute", "column", "label", "varcharvalue")
_DESCRIBING_KEYS = frozenset(
    "type description title format required nullable pattern null isnull bool op operator dtype".split()
)
_NOT_A_VALUE = frozenset(
    "none null nil nan str string int integer text required missing invalid unknown undefined not true false".split()
)
_NOBODY = re.compile(r"\W*(|me|self|current|redacted|hidden|masked|secret)\W*", re.I)
_QUALIFIERS = ("", "x", "owner", "by", "for", "target", "other", "current")
_ORDERINGS = ("sort", "sortby", "orderby", "projection")
_TYPE_NAME = re.compile(r"text|str|string|u?int(eger|\d+)?|uuid|varchar.*|object", re.I)
_HTML_CELL, _HTML_ROW_END = re.compile(r"\s{0,40}<t[dh]\b[^<>]*>", re.I), re.compile(r"\s{0,40}</tr>\s*", re.I)
_OPENERS = r"""(?:[\s\\*`(\[{]|-\s|\w{1,12}\(|\\?["'](?:S|N|SS|NS)\\?["']\s*:){0,12}"""
_VALUE = re.compile(rf"""{_OPENERS}(?:(["'])(?P<quoted>[^"'\\\n]{{1,128}})\\*\1|(?P<bare>[\w@+-]+(?:\.[\w@+-]+)*))""")
_MORE_VALUES = re.compile(r"\s*,|(?=\s*\n\s*-\s)")
_SEPARATORS = "\t|,;"


class ScopedKey:
    def __init__(self, key: str, own: Any) -> None:
        """`own` is the user's value. In plain text, only what has the look of it is taken for a value."""
        words = words_of(key) or [key]
        self._names = {f"{before}{column_key(key)}{plural}" for before in _QUALIFIERS for plural in ("", "s")}
        self._own = "" if own is None else str(own)
        self._own_in_full = re.compile(rf"{re.escape(self._own)}(?![\w-])")
        self._first_word = words[0]
        spelled = r"[\s_.-]?".join(map(re.escape, words))
        self._spelled = re.compile(rf"(?<!\w){spelled}s?(?![^\W_])", re.I)
        self._mention = re.compile(
            rf"""(?<![\w/]){spelled}s?(?![^\W_]|_\w)[\\"'*`_]*"""
            r"""(?P<link>\s*(?:==|=>|[:=#])|>|\s+(?:is|in)\b|(?=[ \t]))""",
            re.I,
        )

    def _is_key(self, name: Any, parent: str = "") -> bool:
        if not isinstance(name, str):
            return False
        # A column may be qualified by its table, and `id` by the object that holds it.
        return (
            column_key(name.rpartition(".")[2]) in self._names
            or column_key(name) in self._names
            or (column_key(parent.removesuffix("s") + name) in self._names)
        )

    def _looks_like_own(self, text: str) -> bool:
        return any(map(str.isdigit, text)) if any(map(str.isdigit, self._own)) else text.lower() not in _NOT_A_VALUE

    def _is_shaped_like_own(self, text: str) -> bool:
        return (
            any(map(str.isdigit, text))
            and not text.isdigit()
            and re.sub(r"\d+", "0", text) == re.sub(r"\d+", "0", self._own)
        )

    def _held_by(self, value: Any) -> Iterator[str]:
        """The values in what sits under the key, through typed wrappers such as DynamoDB's."""
        if isinstance(value, list):
            for each in value:
                yield from self._held_by(each)
        elif isinstance(value, dict):
            for name, each in value.items():
                alike = re.sub(r"\d", "0", name) == re.sub(r"\d", "0", self._own)
                if self._is_shaped_like_own(name) or (isinstance(each, dict) and alike):
                    yield name
                elif column_key(name) not in _DESCRIBING_KEYS:
                    yield from self._held_by(each)
        elif value is not None and not _NOBODY.fullmatch(str(value)):
            yield str(int(value) if isinstance(value, float) and value.is_integer() else value)

    def _column_in(self, header: Any) -> int | None:
        for position, column in enumerate(header if isinstance(header, list) else ()):
            names = (
                [each for key, each in column.items() if key.lower() in _NAMING_KEYS]
                if isinstance(column, dict)
                else [column]
            )
            if any(map(self._is_key, names[:1] if not isinstance(column, list) else column[:1])):
                return position
        return None

    def _cells(self, header: Any, rows: Any) -> Iterator[str]:
        if isinstance(rows, list) and (column := self._column_in(header)) is not None:
            for row in rows:
                if isinstance(row, list) and len(row) == len(header):
                    yield from self._held_by(row[column])

    def _in_mapping(self, mapping: dict[str, Any], parent: str) -> Iterator[str]:
        lists = [each for each in mapping.values() if isinstance(each, list)]
        tables = [each for each in lists if any(isinstance(row, list) for row in each)]
        for header in (each for each in lists if self._column_in(each) is not None):
            for rows in (each for each in tables if each is not header):
                yield from self._cells(header, rows)
        is_a_pair = any(name.lower() in _NAMING_KEYS and self._is_key(value) for name, value in mapping.items())
        for name, value in mapping.items():
            if self._is_key(name, parent) or (is_a_pair and name.lower() in ("value", "values")):
                yield from self._held_by(value)
            elif column_key(name) not in _ORDERINGS:
                yield from self.values_in(value, name)

    def _in_list(self, items: list[Any], parent: str) -> Iterator[str]:
        pairs = [each for each in items if isinstance(each, list) and len(each) == 2 and self._is_key(each[0])]
        in_pairs = [value for _, held in pairs for value in self._held_by(held) if self._looks_like_own(value)]
        is_a_header = bool(items) and items[0] in pairs and self._own and not any(map(str.isdigit, self._own))
        if in_pairs and not (is_a_header and any(isinstance(row, list) and row[:1] == [self._own] for row in items)):
            yield from in_pairs
        elif items and not (pairs and _TYPE_NAME.fullmatch(str(pairs[0][1]))):
            yield from self._cells(items[0], items[1:])
        for each in items:
            yield from self.values_in(each, parent)

    def _in_printed_table(self, lines: list[str]) -> Iterator[str]:
        """CSV, Markdown, or columns lined up with spaces. The table ends at the first line of another width."""
        separator = next((mark for mark in _SEPARATORS if mark in lines[0]), None)
        rows = (
            csv.reader(lines, delimiter=separator)
            if separator
            else (re.split(r" {2,}", line.strip()) for line in lines)
        )
        header = [cell.strip(" *`") for cell in next(rows)]
        if (column := self._column_in(header)) is None:
            return
        for row in (each for each in rows if not re.fullmatch(r"[-+=: ]+", "".join(each))):
            # pandas prints its row numbers under no heading.
            if len(row) - len(header) not in ((0,) if separator else (0, 1)) or not any(row):
                return
            cell = row[column - len(header)].strip(" *`")
            if cell.strip("-:=+") and self._looks_like_own(cell) and " " not in cell.replace(self._own, ""):
                yield cell

    def _after(self, text: str, mention: re.Match[str]) -> Iterator[str]:
        link = mention["link"].strip().lower()
        if not any(map(str.isdigit, self._own)) and link in ("", "is"):
            return
        position, first, is_a_list = mention.end(), True, False
        while match := _VALUE.match(text, position):
            value, is_a_list = (
                match["quoted"] or match["bare"],
                is_a_list or bool(first and re.search(r"\[|^\s*\(", match[0])),
            )
            if match["bare"] and self._own and self._own_in_full.match(text, match.start("bare")):
                value = self._own
            if link == "" and match["bare"] and "(" in match[0]:
                return
            # Outside brackets, only what is shaped just like the user's own value carries the list on.
            if not first and not is_a_list and not self._is_shaped_like_own(value):
                return
            assigned = link not in ("", "is") and match["quoted"] and value.lower() not in _NOT_A_VALUE
            if (assigned or self._looks_like_own(value)) and not self._is_key(value) and not _NOBODY.fullmatch(value):
                yield value
            if not (more := _MORE_VALUES.match(text, match.end())):
                return
            position, first = more.end(), False

    def _in_text(self, text: str) -> Iterator[str]:
        for mention in self._mention.finditer(text):
            yield from self._after(text, mention)
        if _HTML_ROW_END.search(text):
            text = re.sub(r"<[^<>]*>", "", _HTML_ROW_END.sub("\n", _HTML_CELL.sub("|", text)))
        lines = text.splitlines() if "\n" in text else []
        headers = [at for at, line in enumerate(lines) if len(line) < 2000 and self._spelled.search(line)]
        for start, end in zip(headers, [*headers[1:], None], strict=False):
            try:
                yield from self._in_printed_table(lines[start:end])
            except csv.Error:
                raise LookupError("a table in the result cannot be read") from None

    def values_in(self, value: Any, parent: str = "") -> Iterator[str]:
        if isinstance(value, str):
            if self._first_word not in value.lower():
                return
            if isinstance(structure := decoded(value), str):
                yield from self._in_text(value)
                return
            value = structure
        if isinstance(value, dict):
            yield from self._in_mapping(value, parent)
        elif isinstance(value, list):
            yield from self._in_list(value, parent)
