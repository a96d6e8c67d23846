"""Follows telemetry files as they grow, rotate, are zipped or are replaced."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.limits import MAX_LINE_BYTES
from eval_pipeline.traces.files import Document, documents, documents_at, first_text, telemetry_files, unzipped
from eval_pipeline.traces.reading import records_in
from eval_pipeline.traces.trace_records import TraceRecord

_CHECKED_BYTES = 256


class FileProgress(BaseModel):
    stamp: tuple[int, int]
    """Its size and time, which spare an untouched file from being opened."""
    identity: str = ""
    """Of its first document. It tells the file under any name, and tells a new file under an old name."""
    offset: int = 0
    tail: str = ""
    """Of the bytes before `offset`, to tell a file that only begins as this one did."""
    first_piece: str = ""
    pieces_read: int = 0
    """These two are how 0.1.0 kept its place."""


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _bytes_before(path: Path, offset: int, count: int) -> bytes:
    with unzipped(path) as file:
        return file.read(offset - file.seek(max(0, offset - count)))


def _with_rotations(path: Path) -> list[Path]:
    """A file, and what logrotate or a collector has made of it: spans.jsonl.1.gz, or spans-2027-01-04T10.jsonl."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    rotated = re.compile(rf"{stem}(([-_.]\d[\w.:-]*)?{suffix}|{suffix}[-_.]\d[\w:-]*)(\.gz)?")
    return sorted(each for each in path.parent.glob("*") if rotated.fullmatch(each.name) and each.is_file())


class FileSource:
    """What cannot be read goes in `problems`, since one torn line must not stop monitoring."""

    def __init__(self, root: Path, progress: dict[str, FileProgress], noted: Collection[str] = ()) -> None:
        self._root, self._before, self._noted = root, progress, noted
        self.progress: dict[str, FileProgress] = {}
        """Whole once `new_records` has ended."""
        self.problems: list[str] = []
        self._paths: dict[str, list[Path]] = defaultdict(list)
        self._read_up_to: dict[str, list[FileProgress]] = defaultdict(list)
        for each in progress.values():
            self._read_up_to[each.identity].append(each)

    def _files(self) -> list[Path]:
        return (not self._root.is_dir() and _with_rotations(self._root)) or telemetry_files(self._root)

    def _records(self, document: Document, identity: str, problems: list[str]) -> Iterator[TraceRecord]:
        for record in records_in(document.value, document.place, problems.append, self._noted):
            record.place = f"{identity}:{document.start}"
            yield record

    def _where_to_go_on(self, path: Path, identity: str, before: FileProgress | None) -> int:
        if before and before.first_piece and before.stamp[0] <= path.stat().st_size:
            read = _bytes_before(path, before.stamp[0], MAX_LINE_BYTES)
            return before.stamp[0] - len(read.rpartition(b"\n")[2])
        known = self._read_up_to[identity]
        fits = (each.offset for each in known if _hash(_bytes_before(path, each.offset, _CHECKED_BYTES)) == each.tail)
        return max(fits, default=0)

    def _read_on(self, path: Path, now: FileProgress, before: FileProgress | None) -> Iterator[TraceRecord]:
        now.identity = _hash(first_text(path))
        start = now.offset = self._where_to_go_on(path, now.identity, before)
        found, problems = False, len(self.problems)
        try:
            for document in documents(path, self.problems.append, start, growing=True):
                for record in self._records(document, now.identity, self.problems):
                    found |= record.kind != "other"
                    yield record
                now.offset = document.end
        finally:
            now.tail = _hash(_bytes_before(path, now.offset, _CHECKED_BYTES))
            self._read_up_to[now.identity].append(now)
        if now.offset and not (start or found or self.problems[problems:]):
            self.problems.append(f"{path}: it holds no span of an agent, a tool or a model.")

    def new_records(self) -> Iterator[TraceRecord]:
        for path in self._files():
            name = path.relative_to(self._root.parent).as_posix()
            try:
                status, before = path.stat(), self._before.get(name)
                self.progress[name] = now = FileProgress(stamp=(status.st_size, status.st_mtime_ns))
                if before and before.stamp == now.stamp:
                    self.progress[name] = now = before
                else:
                    yield from self._read_on(path, now, before)
                self._paths[now.identity].append(path)
            except (InputError, FileNotFoundError) as error:
                self.problems.append(str(error))

    def again(self, places: Iterable[str]) -> Iterator[TraceRecord]:
        """All the records at these places, as far as their files are still there. Call it after `new_records`."""
        starts: dict[str, set[int]] = defaultdict(set)
        for identity, _, start in (place.partition(":") for place in places if place):
            starts[identity].add(int(start))
        for identity, wanted in starts.items():
            for path in self._paths[identity]:
                try:
                    for document in documents_at(path, wanted):
                        yield from self._records(document, identity, [])
                except InputError as error:
                    self.problems.append(str(error))
