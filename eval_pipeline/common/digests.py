"""Content digests that are stable across processes and machines."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

_LARGE_BYTES = 1_000_000


def digest(*parts: Any) -> str:
    canonical = json.dumps(to_jsonable_python(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def unit_hash(*parts: str) -> float:
    """A uniform number in [0, 1) that depends only on the parts."""
    return int.from_bytes(hashlib.sha256("\0".join(parts).encode()).digest()[:6]) / 2**48


@lru_cache(maxsize=20_000)
def _hash_of_version(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_file(path: Path) -> str:
    """A large file is read again only if it has been touched. A small one could change within a clock tick."""
    status = path.stat()
    if status.st_size < _LARGE_BYTES:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    return _hash_of_version(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
