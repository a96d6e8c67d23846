"""Follows a trial into every thread that works for it, so that it can be blamed, metered and stopped."""

import ctypes
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from eval_pipeline.models.meter import CURRENT_METER, Meter
from eval_pipeline.trials.worker.blame import ThreadTable


@dataclass
class RunningTrial:
    id: int
    meter: Meter | None = None
    """Set while a clock is running, on the agent or on its environment."""
    limit_s: float = 0
    in_environment: bool = False
    thread: int = 0
    """The one that serves its requests."""
    timed_out_at: float | None = None
    to_stop: set[int] = field(default_factory=set)
    started_a_process: bool = False
    background: list[threading.Thread | Future[Any]] = field(default_factory=list)
    """What it has started that is meant to end: jobs in a pool, and threads that are not daemons."""

    def wait_for_background(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.background and (left := deadline - time.monotonic()) > 0:
            work = self.background.pop()
            work.join(left) if isinstance(work, threading.Thread) else wait([work], left)


CURRENT_TRIAL: ContextVar[RunningTrial | None] = ContextVar("trial", default=None)
FOLLOWED: list[ContextVar[Any]] = [CURRENT_TRIAL, CURRENT_METER]
"""Only these reach a new thread. The agent's own context variables behave as they do in production."""


def follow_into_threads(table: ThreadTable) -> None:
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def bound(work: Callable[[], Any]) -> Callable[[], Any]:
        if (trial := CURRENT_TRIAL.get()) is None:
            return work
        values = [(variable, variable.get()) for variable in FOLLOWED]

        def work_for_trial() -> Any:
            tokens = [variable.set(value) for variable, value in values]
            try:
                with table.listing(trial.id):
                    return work()
            finally:
                for token in tokens:
                    token.var.reset(token)

        return work_for_trial

    def start_for_trial(self: threading.Thread) -> None:
        self.run = bound(self.run)  # type: ignore[method-assign]
        start(self)
        if (trial := CURRENT_TRIAL.get()) and not self.daemon and not trial.in_environment:
            trial.background.append(self)

    def submit_for_trial(self: ThreadPoolExecutor, work: Callable[..., Any], /, *args: Any, **kw: Any) -> Future[Any]:
        job = bound(partial(work, *args, **kw))
        # The job is this trial's, but a thread that the pool starts for it will serve others too.
        token = CURRENT_TRIAL.set(None)
        try:
            future = submit(self, job)
        finally:
            CURRENT_TRIAL.reset(token)
        if (trial := CURRENT_TRIAL.get()) and not trial.in_environment:
            trial.background.append(future)
        return future

    threading.Thread.start = start_for_trial  # type: ignore[method-assign]
    ThreadPoolExecutor.submit = submit_for_trial  # type: ignore[method-assign, assignment]


class TimedOut(BaseException):
    """Raised inside a thread to unwind it. A thread that swallows it and goes on is frozen the next time."""

    _warned: set[int] = set()

    def __init__(self) -> None:
        if threading.get_ident() in self._warned:
            threading.Event().wait()
        self._warned.add(threading.get_ident())


def stop_thread(thread: int) -> None:
    """One that is waiting in a system call stops as it comes back, before it runs any more Python."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(TimedOut))
