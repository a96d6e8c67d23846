"""Typed records on a backend."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Literal

from pydantic import BaseModel, ValidationError

from eval_pipeline.common.errors import InputError, PipelineError, StoreError, describe
from eval_pipeline.privacy.scrubbing import hide_secrets, holds_a_secret, restore_secrets
from eval_pipeline.storage.backends import Backend

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,119}")


_RECORDS_PER_WRITE = 500
_FINGERPRINTS = "secret_fingerprints"


class Record(BaseModel):
    """Anything stored. Changing a record's shape incompatibly needs a new format and a migration."""

    format: Literal[1] = 1


def check_name(name: str, what: str = "name") -> str:
    if not _NAME.fullmatch(name) or ".." in name:
        raise InputError(
            f"{name!r} is not a valid {what}. Use up to 120 lower-case letters, digits, '.', '_' and '-', "
            "starting with a letter or digit."
        )
    return name


def _encode(record: Record) -> bytes:
    text = record.model_dump_json()
    if holds_a_secret(text):
        hidden, fingerprints = hide_secrets(json.loads(text))
        text = json.dumps(hidden | {_FINGERPRINTS: fingerprints}, ensure_ascii=False, separators=(",", ":"))
    return f"{text}\n".encode()


def _with_secrets(data: bytes) -> bytes:
    # Damage is reported when the record is validated.
    with suppress(ValueError, KeyError):
        if f'"{_FINGERPRINTS}":'.encode() in data:
            value = json.loads(data)
            fingerprints = value.pop(_FINGERPRINTS)
            return json.dumps(restore_secrets(value, fingerprints)).encode()
    return data


class Store:
    def __init__(self, backend: Backend, restoring_secrets: bool = False) -> None:
        self._backend = backend
        self._restoring_secrets = restoring_secrets

    @property
    def unscrubbed(self) -> Store:
        """Reads the true text, as far as this process knows the secrets in it. For grading, and never for showing."""
        return Store(self._backend, restoring_secrets=True)

    def lock(self, key: str) -> AbstractContextManager[object]:
        """Waits for any other process of this machine that holds it. It is let go when its holder dies."""
        with self._using(key, "lock"):
            return self._backend.lock(key)

    @contextmanager
    def _using(self, key: str, action: str) -> Iterator[None]:
        for name in key.split("/"):
            check_name(name)
        try:
            yield
        except PipelineError:
            raise
        except Exception as error:
            raise StoreError(f"Cannot {action} {self.locate(key)}: {describe(error)}") from error

    def _decode[RecordT: Record](self, kind: type[RecordT], data: bytes, key: str) -> RecordT:
        try:
            return kind.model_validate_json(_with_secrets(data) if self._restoring_secrets else data)
        except ValidationError as error:
            for problem in error.errors():
                if problem["loc"] == ("format",):
                    raise StoreError(
                        f"{self.locate(key)} has format {problem['input']}, written by a newer release. "
                        "Upgrade eval-pipeline to open it."
                    ) from None
            raise StoreError(
                f"{self.locate(key)} is damaged ({error.errors()[0]['msg']}). Restore it from a backup."
            ) from None

    def locate(self, key: str) -> str:
        return self._backend.locate(key)

    def children(self, prefix: str) -> list[str]:
        with self._using(prefix, "list"):
            return self._backend.children(prefix)

    def read_bytes(self, key: str) -> bytes | None:
        with self._using(key, "read"):
            return self._backend.read(key)

    def write_bytes(self, key: str, data: bytes) -> None:
        """Replace a file that can be made again, such as a report."""
        with self._using(key, "write"):
            self._backend.write(key, data, overwrite=True)

    def delete(self, prefix: str) -> None:
        """Only for production text that has had its time, and for a read's working state."""
        with self._using(prefix, "delete"):
            self._backend.delete(prefix)

    def find[RecordT: Record](self, key: str, kind: type[RecordT]) -> RecordT | None:
        data = self.read_bytes(key)
        return None if data is None else self._decode(kind, data, key)

    def get[RecordT: Record](self, key: str, kind: type[RecordT]) -> RecordT:
        record = self.find(key, kind)
        if record is None:
            raise StoreError(f"{self.locate(key)} is missing. Restore it from a backup.")
        return record

    def create(self, key: str, record: Record) -> bool:
        """Write once. False if the key is already taken."""
        with self._using(key, "write"):
            return self._backend.write(key, _encode(record), overwrite=False)

    def create_numbered(self, prefix: str, number: int, record: Record) -> bool:
        """Claim a place in a sequence. Of two writers that read the same state, only one succeeds."""
        return self.create(f"{prefix}/{number:08d}.json", record)

    def numbered[RecordT: Record](self, prefix: str, number: int, kind: type[RecordT]) -> RecordT:
        return self.get(f"{prefix}/{number:08d}.json", kind)

    def count(self, prefix: str) -> int:
        """The length of a sequence, found by halving, since listing a year of batches would be slow."""

        def is_free(number: int) -> bool:
            return self.read_bytes(f"{prefix}/{number:08d}.json") is None

        limit = 1
        while not is_free(limit):
            limit *= 2
        return bisect_left(range(limit), True, limit // 2 + 1, key=is_free) - 1

    def push(self, prefix: str, record: Record) -> None:
        number = self.count(prefix) + 1
        while not self.create_numbered(prefix, number, record):
            number += 1

    def all[RecordT: Record](self, prefix: str, kind: type[RecordT]) -> list[RecordT]:
        """By position, so that a record which has gone missing is an error and not a gap."""
        return [self.numbered(prefix, number + 1, kind) for number in range(len(self.children(prefix)))]

    def latest[RecordT: Record](self, prefix: str, kind: type[RecordT]) -> RecordT | None:
        return self.numbered(prefix, count, kind) if (count := self.count(prefix)) else None

    def journal(self, prefix: str) -> Callable[..., None]:
        """A function that appends records, each safe from a killed process once the call returns."""
        with self._using(prefix, "write"):
            append = self._backend.appender(prefix)

        def record(*records: Record) -> None:
            try:
                append(b"".join(map(_encode, records)))
            except Exception as error:
                raise StoreError(f"Cannot write {self.locate(prefix)}: {describe(error)}") from error

        return record

    @contextmanager
    def buffered(self, prefix: str) -> Iterator[Callable[..., None]]:
        """A journal that writes in bulk, for records that count only once all of them are written."""
        append = self.journal(prefix)
        held: list[Record] = []

        def record(*records: Record) -> None:
            held.extend(records)
            if len(held) >= _RECORDS_PER_WRITE:
                append(*held)
                held.clear()

        yield record
        if held:
            append(*held)

    def replay[RecordT: Record](self, prefix: str, kind: type[RecordT]) -> Iterator[RecordT]:
        with self._using(prefix, "read"):
            for key, line in self._backend.lines(prefix):
                # A line with no end was cut off mid-write, so its work counts as not done.
                if line.endswith(b"\n"):
                    yield self._decode(kind, line, key)
