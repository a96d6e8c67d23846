"""The JSON documents in a telemetry file, plain or gzipped, each with where it lies."""

import gzip
import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.limits import MAX_DOCUMENT_BYTES, MAX_LINE_BYTES, MB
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
        except EOFError, gzip.BadGzipFile, zlib.error:
            raise InputError(f"{path}: it is not gzipped, or is cut short.") from None


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data)
    except ValueError, RecursionError:
        return False
    return True


def _is_indented(path: Path, file: BufferedIOBase) -> bool:
    """Rather than a document to a line. A torn first line is followed by whole ones, as an indented file's is not."""
    lines = [line.removeprefix(BOM_UTF8) for line in (file.readline(MAX_LINE_BYTES) for _ in range(3)) if line.strip()]
    if lines and lines[0].strip() in (b"[", b"{") and not (lines[0].strip() == b"{" and _opens(b"".join(lines[1:2]))):
        return True
    is_lines = any(_opens(line) and _is_json(line) for line in lines)
    return not is_lines and len(lines) > 1 and {".jsonl", ".ndjson"}.isdisjoint(path.suffixes)


def _opens(line: bytes) -> bool:
    return line[:1] in (b"{", b"[")


def _parsed(data: bytes, place: str, complain: Complain) -> Any:
    try:
        return parse_json(data.decode("utf-8-sig"), place) if data.strip() else None
    except UnicodeDecodeError:
        problem = f"{place}: it is not UTF-8 text, or is torn inside a character."
    except InputError as error:
        problem = str(error)
    complain(problem)
    return None


def _lines(file: BufferedIOBase) -> Iterator[bytes | None]:
    """None for one that is over the limit."""
    for line in iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""):
        too_long = len(line) > MAX_LINE_BYTES
        while too_long and line and not line.endswith(b"\n"):
            line = file.readline(MB)
        yield None if too_long else line


def _indented_documents(file: BufferedIOBase) -> Iterator[bytes | None]:
    """One or several, as a console exporter prints them. None for one that is over the limit, which ends the file."""
    data, closed = bytearray(), False
    for line in iter(lambda: file.readline(MAX_DOCUMENT_BYTES + 1), b""):
        # Within one document, a bracket that closes is never straight before one that opens.
        if closed and _opens(line):
            yield bytes(data)
            data.clear()
        data += line
        closed = line.rstrip() in (b"}", b"]") or (closed and not line.strip())
        if len(data) > MAX_DOCUMENT_BYTES:
            yield None
            return
    yield bytes(data)


class _Reader:
    def __init__(self, path: Path, file: BufferedIOBase, complain: Complain, growing: bool) -> None:
        self._path, self._file, self._complain, self._growing = path, file, complain, growing
        self._indented = _is_indented(path, file)

    def texts(self, start: int) -> Iterator[bytes | None]:
        self._file.seek(start)
        return _indented_documents(self._file) if self._indented else _lines(self._file)

    def _is_unfinished(self, text: bytes) -> bool:
        ended = text.rstrip().endswith((b"\n}", b"\n]")) if self._indented else text.endswith(b"\n")
        return self._growing and not ended and not _is_json(text)

    def documents(self, start: int) -> Iterator[Document]:
        line = None if start else 1
        for text in self.texts(start):
            place = f"{self._path}:{line}" if line else f"{self._path}: at byte {start:,}"
            if text is None:
                limit = (MAX_DOCUMENT_BYTES if self._indented else MAX_LINE_BYTES) // MB
                self._complain(f"{place}: it is over the limit of {limit} MB. Write it as shorter JSON Lines.")
            elif self._is_unfinished(text):
                return
            end = self._file.tell() if text is None else start + len(text)
            yield Document(_parsed(text or b"", place, self._complain), place, start, end)
            start, line = end, line and line + (text or b"\n").count(b"\n")


def documents(path: Path, complain: Complain = refuse, start: int = 0, growing: bool = False) -> Iterator[Document]:
    """From the byte `start`, which is the `start` or `end` of one read earlier.

    If the file is `growing`, a last document that is still being written is left for next time.
    """
    with unzipped(path) as file:
        yield from _Reader(path, file, complain, growing).documents(start)


def documents_at(path: Path, starts: Collection[int]) -> Iterator[Document]:
    """Those that were read earlier at these places, in one pass."""
    with unzipped(path) as file:
        reader = _Reader(path, file, lambda _: None, growing=False)
        for start in sorted(starts):
            yield from islice(reader.documents(start), 1)


def first_text(path: Path) -> bytes:
    with unzipped(path) as file:
        texts = _Reader(path, file, refuse, growing=False).texts(0)
        return next((text.strip() for text in texts if text and text.strip()), b"")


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
