"""The time as monitoring and rollouts see it. Only code in this process can move it, as the demo does."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_offset_s = 0.0


def now() -> float:
    return time.time() + _offset_s


@contextmanager
def simulated(start_offset_s: float = 0) -> Iterator[Callable[[float], None]]:
    """Yields a function that moves the clock on by some seconds."""
    global _offset_s

    def advance(seconds: float) -> None:
        global _offset_s
        _offset_s += seconds

    _offset_s = start_offset_s
    try:
        yield advance
    finally:
        _offset_s = 0.0
