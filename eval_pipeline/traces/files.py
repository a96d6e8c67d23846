"""The JSON documents in a telemetry file, plain or gzipped, each with where it lies."""

import gzip
import json
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from eval_pipeline.errors import InputError
from eval_pipeline.limits import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, MB
from eval_pipeline.reading.text import opening, parse_json

Complain = Callable[[str], None]
"""Is told what could not be read. Reading goes on unless it raises."""


def refuse(problem: str) -> None:
    raise InputError(problem)


class Document(NamedTuple):
    value: Any
    """None for a blank line, or one that could not be read."""
    place: str
    start: int
    end: int
    """In bytes, once unzipped."""


@contextmanager
def unzipped(path: Path) -> Iterator[BufferedIOBase]:
    with opening(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            yield file
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise InputError(f"{path}: it is not gzipped, or is cut short.") from None


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True


def is_one_document(path: Path, file: BufferedIOBase) -> bool:
    """Rather than one to a line. A torn first line is followed by whole ones, as an indented file's is not."""
    lines = [line for line in (file.readline(MAX_LINE_BYTES) for _ in range(3)) if line.strip()]
    is_lines = any(line.lstrip(b"\xef\xbb\xbf")[:1] in b"{[" and _is_json(line) for line in lines)
    return not is_lines and len(lines) > 1 and {".jsonl", ".ndjson"}.isdisjoint(path.suffixes)


def _parsed(data: bytes, place: str, complain: Complain) -> Any:
    try:
        return parse_json(data.decode("utf-8-sig"), place) if data.strip() else None
    except UnicodeDecodeError:
        problem = f"{place}: it is not UTF-8 text, or is torn inside a character."
    except InputError as error:
        problem = str(error)
    complain(problem)
    return None


def _lines(path: Path, file: BufferedIOBase, start: int, complain: Complain, growing: bool) -> Iterator[Document]:
    from_the_top = not file.seek(start)
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        place = f"{path}:{number}" if from_the_top else f"{path}: at byte {start:,}"
        if len(line) > MAX_LINE_BYTES:
            complain(f"{place}: the line is over the limit of {MAX_LINE_BYTES // MB} MB.")
            while line and not line.endswith(b"\n"):
                line = file.readline(MB)
            line = b""
        elif growing and not line.endswith(b"\n") and not _is_json(line):
            return
        yield Document(_parsed(line, place, complain), place, start, start := file.tell())


def documents(path: Path, complain: Complain = refuse, start: int = 0, growing: bool = False) -> Iterator[Document]:
    """From the byte `start`, which is the `start` or `end` of one read earlier.

    If the file is `growing`, a last line that is still being written is left for next time.
    """
    with unzipped(path) as file:
        if start or not is_one_document(path, file):
            yield from _lines(path, file, start, complain, growing)
            return
        file.seek(0)
        if len(data := file.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
            complain(f"{path}: the file is over the limit of {MAX_DOCUMENT_BYTES // MB} MB. Write it as JSON Lines.")
        else:
            yield Document(_parsed(data, str(path), complain), str(path), 0, len(data))


def documents_at(path: Path, starts: Collection[int], complain: Complain) -> Iterator[Document]:
    """Those that were read earlier at these places, in one pass."""
    if 0 in starts:
        yield from islice(documents(path, complain), 1)
    with unzipped(path) as file:
        for start in sorted(set(starts) - {0}):
            yield from islice(_lines(path, file, start, complain, growing=False), 1)


def is_telemetry_name(name: str) -> bool:
    """It may be rotated or gzipped, as in spans.jsonl.1.gz."""
    return not name.startswith(".") and not {".json", ".jsonl", ".ndjson"}.isdisjoint(
        "." + part.partition("-")[0] for part in name.lower().split(".")[1:]
    )


def telemetry_files(location: Path) -> list[Path]:
    """The file itself, or those under a folder."""
    with opening(location):
        location.stat()
    if not location.is_dir():
        return [location]
    return sorted(path for path in location.rglob("*") if is_telemetry_name(path.name) and path.is_file())
