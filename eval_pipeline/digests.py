"""Content digests that are stable across processes and machines."""

import hashlib
import json
from typing import Any

from pydantic_core import to_jsonable_python


def digest(*parts: Any) -> str:
    canonical = json.dumps(to_jsonable_python(parts), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def unit_hash(*parts: str) -> float:
    """A uniform number in [0, 1) that depends only on the parts."""
    return int.from_bytes(hashlib.sha256("\0".join(parts).encode()).digest()[:6]) / 2**48
