"""Plain text, JSON and JSON Lines files."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.limits import (
    MAX_DOCUMENT_BYTES,
    MAX_LINE_BYTES,
    MAX_NESTING,
    MAX_TABLE_BYTES,
    MB,
    nested_too_deeply,
)


@contextmanager
def opening(path: Path, max_bytes: int | None = None) -> Iterator[None]:
    """Refuse an oversized file, and explain one that cannot be read."""
    try:
        if max_bytes and path.stat().st_size > max_bytes:
            raise InputError(f"{path}: the file is over the limit of {max_bytes // MB} MB. Split it.")
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the file is not UTF-8 text. Save it with the UTF-8 encoding.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def read_text(path: Path, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
    with opening(path, max_bytes):
        return path.read_text(encoding="utf-8-sig")


def read_sheet_text(path: Path) -> str:
    """In any encoding that Excel saves: UTF-16 or UTF-8 by its mark, or else UTF-8, or else Windows-1252."""
    from bs4 import UnicodeDammit

    with opening(path, MAX_TABLE_BYTES):
        read = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    if read.original_encoding not in (None, "utf-8", "utf-16le", "utf-16be", "windows-1252"):
        raise InputError(f"{path}: the file is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV UTF-8.")
    return io.StringIO(read.unicode_markup, newline=None).read()


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} appears twice")
            seen.add(key)
    return mapping


def parse_json(text: str, place: str) -> Any:
    too_deep = InputError(f"{place}: nested more than {MAX_NESTING} levels deep.")
    try:
        value = json.loads(text, object_pairs_hook=_unique_keys)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{place}: not valid JSON: {error}.") from error
    if text.count("[") + text.count("{") > MAX_NESTING and nested_too_deeply(value):
        raise too_deep
    return value


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and text of each line that is not blank, holding one line at a time."""
    with opening(path), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{path}:{number}: the line is over the limit of {MAX_LINE_BYTES // MB} MB.")
            if line.strip():
                yield f"{path}:{number}", line


def read_json_lines(path: Path) -> Iterator[tuple[str, Any]]:
    for place, line in read_lines(path):
        yield place, parse_json(line, place)
