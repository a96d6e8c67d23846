"""Moves the time as monitoring and rollouts see it."""

import time
from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

from eval_pipeline.common import clock


@contextmanager
def simulated(offset_s=0.0):
    """Yields a function that moves the clock on by some seconds."""

    def advance(seconds):
        nonlocal offset_s
        offset_s += seconds

    with patch.object(clock, "time", SimpleNamespace(time=lambda: time.time() + offset_s)):
        yield advance
