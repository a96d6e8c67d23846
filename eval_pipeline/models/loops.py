"""Event loops for running coroutines from plain threads."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_local = threading.local()


class _SoleTaskLoop(asyncio.SelectorEventLoop):
    """With nothing else to run it may block, which spares a second thread and the waking of each by the other."""

    def __init__(self) -> None:
        super().__init__()
        self._owner = threading.get_ident()

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> Any:  # type: ignore[override]
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def call_soon_threadsafe(self, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        schedule = self.call_soon if threading.get_ident() == self._owner else super().call_soon_threadsafe
        return schedule(callback, *args, context=context)


class _ThreadLoop:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop

    def __del__(self) -> None:
        self.loop.close()


def run_here[T](coroutine: Coroutine[Any, Any, T], *, may_block: bool = False) -> T:
    """Run on this thread's own loop, which is kept because making one per call is slow.

    `may_block` is for a coroutine that does one thing at a time, such as a single request.
    """
    held, name = vars(_local), "blocking" if may_block else "ordinary"
    if name not in held:
        held[name] = _ThreadLoop(_SoleTaskLoop() if may_block else asyncio.new_event_loop())
    holder: _ThreadLoop = held[name]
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
