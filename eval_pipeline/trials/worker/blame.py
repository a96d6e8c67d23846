"""Two files that say which trial ended a worker, and that the gate can read when the worker no longer answers."""

import faulthandler
import mmap
import os
import re
import signal
import struct
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

_ROW = struct.Struct("QQQ")
_ROWS = 4096
TABLE_BYTES = _ROW.size * _ROWS
_ENDING_SIGNALS = {getattr(signal, f"SIG{name}") for name in "KILL TERM INT HUP QUIT ABRT SEGV BUS".split()}


class Row(NamedTuple):
    thread: int
    native_id: int
    trial: int


def read_rows(table: bytes) -> list[Row]:
    return [Row(*row) for row in _ROW.iter_unpack(table) if row[2]]


class ThreadTable:
    """Which trial each thread is working for, in memory that the gate shares."""

    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, TABLE_BYTES)
        self._free = list(range(0, TABLE_BYTES, _ROW.size))

    @contextmanager
    def listing(self, trial: int) -> Iterator[None]:
        try:
            place = self._free.pop()
        except IndexError:
            # A crash in an unlisted thread is still traced, by running each trial alone.
            yield
            return
        _ROW.pack_into(self._memory, place, threading.get_ident(), threading.get_native_id(), trial)
        try:
            yield
        finally:
            _ROW.pack_into(self._memory, place, 0, 0, 0)
            self._free.append(place)

    def threads_of(self, trial: int) -> set[int]:
        return {row.thread for row in read_rows(self._memory[:]) if row.trial == trial}


def leave_last_words(descriptor: int) -> None:
    """Have the thread that ends this process name itself first, as faulthandler does for a fatal signal."""
    worker, exit_now = os.getpid(), os._exit

    def own_up() -> None:
        if os.getpid() == worker:
            os.write(descriptor, f"Current thread {threading.get_ident():#x}\n".encode())

    def exit_after_owning_up(status: int) -> None:
        own_up()
        exit_now(status)

    def watch_for_kills(event: str, args: tuple[Any, ...]) -> None:
        if event in ("os.kill", "os.killpg") and args[0] in (0, worker) and args[1] in _ENDING_SIGNALS:
            own_up()

    faulthandler.enable(descriptor, all_threads=True)
    os._exit = exit_after_owning_up  # type: ignore[assignment]
    sys.addaudithook(watch_for_kills)


def thread_that_ended_it(last_words: str) -> int | None:
    found = re.search(r"Current thread (0x[0-9a-f]+)", last_words)
    return int(found[1], 16) if found else None
