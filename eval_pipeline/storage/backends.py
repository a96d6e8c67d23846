"""Where the store's bytes live."""

import itertools
import random
import shutil
import tempfile
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from eval_pipeline.common.aws import aws_client, error_code
from eval_pipeline.common.digests import digest
from eval_pipeline.common.files import write_whole

Append = Callable[[bytes], None]
_RETRIES_OF_A_CONFLICT = 8


class Backend(Protocol):
    def locate(self, key: str) -> str: ...

    def read(self, key: str) -> bytes | None: ...

    def write(self, key: str, data: bytes, *, overwrite: bool) -> bool:
        """Write all or nothing. False if the key exists and may not be overwritten."""

    def children(self, prefix: str) -> list[str]:
        """The sorted names directly under a prefix."""

    def appender(self, prefix: str) -> Append:
        """A thread-safe writer of lines that shares no file with any other writer."""

    def lines(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """Every appended line with its key, oldest writer first."""

    def lock(self, key: str) -> AbstractContextManager[object]: ...

    def delete(self, prefix: str) -> None:
        """Everything under a prefix, if there is anything."""


def _file_lock(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(path)


def _writer_name() -> str:
    return f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"


class _FileAppender:
    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._file: BinaryIO | None = None

    def _open(self) -> BinaryIO:
        self._folder.mkdir(parents=True, exist_ok=True)
        file = (self._folder / f"{_writer_name()}.jsonl").open("ab", buffering=0)
        weakref.finalize(self, file.close)
        return file

    def __call__(self, line: bytes) -> None:
        with self._lock:
            # After a failed write the file may end mid-line, so the next write starts a new one.
            file, self._file = self._file or self._open(), None
            while line:
                line = line[file.write(line) :]
            self._file = file


class FolderBackend:
    def __init__(self, root: Path) -> None:
        self._root = root

    def locate(self, key: str) -> str:
        return str(self._root / key)

    def lock(self, key: str) -> AbstractContextManager[object]:
        path = self._root / key
        return _file_lock(path.with_name(f".{path.name}.lock"))

    def read(self, key: str) -> bytes | None:
        try:
            return (self._root / key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, data: bytes, *, overwrite: bool) -> bool:
        try:
            write_whole(self._root / key, data, overwrite=overwrite)
        except FileExistsError:
            if not (self._root / key).exists():
                raise
            return False
        return True

    def children(self, prefix: str) -> list[str]:
        return sorted(path.name for path in (self._root / prefix).glob("[!.]*"))

    def delete(self, prefix: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / prefix)

    def appender(self, prefix: str) -> Append:
        return _FileAppender(self._root / prefix)

    def lines(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        for name in self.children(prefix):
            with (self._root / prefix / name).open("rb") as file:
                yield from zip(itertools.repeat(f"{prefix}/{name}"), file)


class S3Backend:
    def __init__(self, client: Any, url: str) -> None:
        self._client = client
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")

    def locate(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def lock(self, key: str) -> AbstractContextManager[object]:
        return _file_lock(Path(tempfile.gettempdir(), f"eval-pipeline-{digest(self.locate(key))[:16]}.lock"))

    def read(self, key: str) -> bytes | None:
        try:
            return bytes(self._client.get_object(Bucket=self._bucket, Key=self._prefix + key)["Body"].read())
        except self._client.exceptions.ClientError as error:
            if error_code(error) != "NoSuchKey":
                raise
            return None

    def write(self, key: str, data: bytes, *, overwrite: bool) -> bool:
        condition = {} if overwrite else {"IfNoneMatch": "*"}
        for attempt in itertools.count():
            try:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=data, **condition)
            except self._client.exceptions.ClientError as error:
                if error_code(error) == "PreconditionFailed":
                    # A retried request finds the object that its own first try wrote.
                    return bool(error.response["ResponseMetadata"].get("RetryAttempts")) and self.read(key) == data
                # A conflict says only that another write was under way, and that one may have failed too.
                if error_code(error) != "ConditionalRequestConflict" or attempt == _RETRIES_OF_A_CONFLICT:
                    raise
                time.sleep(random.uniform(0, 0.05 * 2**attempt))
            else:
                break
        return True

    def children(self, prefix: str) -> list[str]:
        folder = f"{self._prefix}{prefix}/"
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=folder, Delimiter="/"
        )
        found = pages.search("[Contents[].Key, CommonPrefixes[].Prefix][]")
        return sorted(key.removeprefix(folder).rstrip("/") for key in found if key and key != folder)

    def delete(self, prefix: str) -> None:
        listing = self._client.get_paginator("list_objects_v2")
        for key in listing.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}{prefix}/").search("Contents[].Key"):
            if key:
                self._client.delete_object(Bucket=self._bucket, Key=key)

    def appender(self, prefix: str) -> Append:
        writer, numbers = _writer_name(), itertools.count()

        def append(line: bytes) -> None:
            self.write(f"{prefix}/{writer}-{next(numbers):08d}.jsonl", line, overwrite=True)

        return append

    def lines(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        keys = (f"{prefix}/{name}" for name in self.children(prefix))
        with ThreadPoolExecutor(10) as pool:
            while batch := list(itertools.islice(keys, 100)):
                for key, data in zip(batch, pool.map(self.read, batch), strict=True):
                    yield from zip(itertools.repeat(key), (data or b"").splitlines(keepends=True))


def backend_at(location: str, **client_settings: Any) -> Backend:
    """For programs that read the store without Dagster, which otherwise supplies the S3 client."""
    if location.startswith("s3://"):
        return S3Backend(aws_client("s3", **client_settings), location)
    return FolderBackend(Path(location))
