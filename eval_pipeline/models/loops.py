"""Event loops for running coroutines from plain threads."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_local = threading.local()


class _ThreadLoop:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()

    def __del__(self) -> None:
        self.loop.close()


def run_here[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run on this thread's own loop, which is kept because making one per call is slow."""
    if not hasattr(_local, "holder"):
        _local.holder = _ThreadLoop()
    holder: _ThreadLoop = _local.holder
    return holder.loop.run_until_complete(coroutine)


class SharedLoop:
    """One loop for many threads, since an async HTTP client works only on the loop where it was first used."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(1024))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        while True:
            try:
                self._loop.run_forever()
            except SystemExit, KeyboardInterrupt:
                # A task that exits has already handed that exception to its own caller.
                continue

    def submit[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
