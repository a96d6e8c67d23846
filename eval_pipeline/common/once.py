"""A cached property for what several threads may ask for at once."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any


def built_once[T](build: Callable[[Any], T]) -> cached_property[T]:
    """`cached_property` alone lets each thread that finds it empty build a value of its own."""
    lock, key = threading.RLock(), f"_built_{build.__name__}"

    def shared(owner: Any) -> Any:
        with lock:
            if key not in vars(owner):
                vars(owner)[key] = build(owner)
            return vars(owner)[key]

    return cached_property(shared)
