"""The event loop of an async agent."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, copy_context
from dataclasses import dataclass
from typing import Any, NamedTuple

from eval_pipeline.trials.worker.blame import ThreadTable
from eval_pipeline.trials.worker.ownership import CURRENT_TRIAL, RunningTrial

_POLL_EVERY_S = 0.002


class _Step(NamedTuple):
    handle: asyncio.Handle
    callback: Callable[..., Any]
    args: tuple[Any, ...]
    context: Context
    ready_at: float


@dataclass
class _Wait:
    """One turn's time on the loop."""

    busy_before_s: float
    """How long the loop had been running steps when the turn began."""
    accounted_s: float = 0
    """How much of its running since was this turn's own, or is already off its clock."""
    last_ran: float = 0


class FairLoop(asyncio.SelectorEventLoop):
    """One loop for all trials, since an async client works only on the loop where it was first used.

    A trial that blocks the loop holds up the others, so each has its wait in the queue taken off its clock.
    """

    def __init__(self, table: ThreadTable) -> None:
        self._table = table
        self._steps: deque[_Step] = deque()
        self._backdated: float | None = None
        self._waits: dict[int, _Wait] = {}
        self._busy_s = 0.0
        self._serving: tuple[RunningTrial | None, float] | None = None
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._draining = False
        super().__init__()
        self.set_default_executor(ThreadPoolExecutor(1024))
        self.thread = threading.Thread(target=self.run_forever, daemon=True)
        self.thread.start()

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        context = copy_context() if context is None else context
        handle = asyncio.Handle(callback, args, self, context)
        self._steps.append(_Step(handle, callback, args, context, self._backdated or time.monotonic()))
        if not self._draining:
            self._draining = True
            super().call_soon(self._drain, context=Context())
        return handle

    def call_at(self, when: float, callback: Any, *args: Any, context: Context | None = None) -> asyncio.TimerHandle:  # type: ignore[override]
        return super().call_at(when, self._as_of, when, callback, *args, context=context)

    def _as_of(self, moment: float, callback: Callable[..., Any], *args: Any) -> None:
        """Whatever the callback wakes has been ready since that moment."""
        self._backdated = moment
        try:
            callback(*args)
        finally:
            self._backdated = None

    def _take(self, step: _Step) -> None:
        trial, started = step.context.get(CURRENT_TRIAL), time.monotonic()
        wait = self._waits.get(trial.id) if trial else None
        if trial and wait and (meter := trial.meter):
            meter.excuse(queued_s := max(0, started - max(step.ready_at, wait.last_ran)))
            wait.accounted_s += queued_s
        self._serving = trial, started
        try:
            with self._table.listing(trial.id if trial else 0):
                step.context.run(step.callback, *step.args)
        except BaseException as error:
            self.call_exception_handler({"message": f"Exception in callback {step.callback}", "exception": error})
        ended = time.monotonic()
        if wait:
            wait.accounted_s, wait.last_ran = wait.accounted_s + ended - started, ended
        self._busy_s, self._serving = self._busy_s + ended - started, None

    def _drain(self) -> None:
        """Goes back to the sockets and timers after each slow step, to see promptly who else has become ready."""
        until = time.monotonic() + _POLL_EVERY_S
        for _ in range(len(self._steps)):
            if not (step := self._steps.popleft()).handle.cancelled():
                self._take(step)
            if time.monotonic() > until:
                break
        self._draining = bool(self._steps)
        if self._draining:
            super().call_soon(self._drain, context=Context())

    def wait_for(self, pending: Awaitable[Any], trial: RunningTrial) -> Any:
        outcome: Future[Any] = Future()

        async def run() -> None:
            try:
                outcome.set_result(await pending)
            except BaseException as error:
                outcome.set_exception(error)
            finally:
                del self._tasks[trial.id]

        def start() -> None:
            self._tasks[trial.id] = self.create_task(run())

        self._waits[trial.id] = _Wait(self._busy_s + self._step_so_far_s())
        self.call_soon_threadsafe(self._as_of, time.monotonic(), start)
        return outcome.result()

    def wait_for_environment(self, pending: Coroutine[Any, Any, Any]) -> Any:
        """Apart from `wait_for`, so that cancelling a trial does not cancel its teardown."""
        return asyncio.run_coroutine_threadsafe(pending, self).result()

    def _step_so_far_s(self) -> float:
        serving = self._serving
        return time.monotonic() - serving[1] if serving else 0

    def held_up_s(self, trial: RunningTrial) -> float:
        """How much more of its turn others may have cost it, such as by holding up a trial whose lock it needs."""
        if (wait := self._waits.get(trial.id)) is None:
            return 0
        serving = self._serving
        # A step that no running turn owns is charged to all, or nothing would ever time it out.
        is_anothers = serving and serving[0] is not trial and serving[0] and serving[0].meter
        return max(
            0, self._busy_s + (self._step_so_far_s() if is_anothers else 0) - wait.busy_before_s - wait.accounted_s
        )

    def forget(self, trial: RunningTrial) -> None:
        self._waits.pop(trial.id, None)

    def cancel(self, trial: RunningTrial) -> bool:
        """False once the trial has nothing left to cancel."""
        if task := self._tasks.get(trial.id):
            self.call_soon_threadsafe(task.cancel)
        return task is not None
