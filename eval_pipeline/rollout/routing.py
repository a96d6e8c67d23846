"""The function that your app calls to split live traffic during an A/B test."""

import time
from pathlib import Path
from typing import Literal

from eval_pipeline.common import clock
from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import PipelineError
from eval_pipeline.production.splits import Split, current_split
from eval_pipeline.storage.backends import backend_at
from eval_pipeline.storage.store import Store

Arm = Literal["live", "candidate"]


class Router:
    def __init__(self, store: str | Path, refresh_s: float = 30) -> None:
        """`store` is the config's: a folder, or s3://bucket/prefix."""
        self._store = Store(
            backend_at(str(store), connect_timeout=1, read_timeout=1, retries={"total_max_attempts": 2})
        )
        self._refresh_s = refresh_s
        self._split, self._stale_at = Split(), 0.0

    def arm(self, user_id: str) -> Arm:
        """The same for one user throughout a test, and `live` whenever there is any doubt."""
        if time.monotonic() >= self._stale_at:
            self._stale_at = time.monotonic() + self._refresh_s
            try:
                self._split = current_split(self._store)
            except PipelineError:
                self._split = Split()
        split = self._split
        return (
            "candidate" if clock.now() < split.until and unit_hash(split.salt, str(user_id)) < split.share else "live"
        )
