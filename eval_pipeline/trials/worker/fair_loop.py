"""The event loop of an async agent."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, copy_context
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


class FairLoop(asyncio.SelectorEventLoop):
    """One loop for all trials, since an async client works only on the loop where it was first used.

    A trial that blocks the loop holds up the others, so each has its wait in the queue taken off its clock.
    """

    def __init__(self, table: ThreadTable) -> None:
        self._table = table
        self._steps: deque[_Step] = deque()
        self._backdated: float | None = None
        self._last_ran: dict[int, float] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._draining = False
        self.serving: RunningTrial | None = None
        super().__init__()
        self.set_default_executor(ThreadPoolExecutor(1024))
        threading.Thread(target=self.run_forever, daemon=True).start()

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
        trial = step.context.get(CURRENT_TRIAL)
        if trial and (meter := trial.meter):
            meter.excuse(max(0, time.monotonic() - max(step.ready_at, self._last_ran.get(trial.id, 0))))
        self.serving = trial
        try:
            with self._table.listing(trial.id if trial else 0):
                step.context.run(step.callback, *step.args)
        except BaseException as error:
            self.call_exception_handler({"message": f"Exception in callback {step.callback}", "exception": error})
        self.serving = None
        if trial and trial.id in self._tasks:
            self._last_ran[trial.id] = time.monotonic()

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
                self._last_ran.pop(trial.id, None)

        def start() -> None:
            self._tasks[trial.id] = self.create_task(run())

        self.call_soon_threadsafe(self._as_of, time.monotonic(), start)
        return outcome.result()

    def wait_for_environment(self, pending: Awaitable[Any]) -> Any:
        """Apart from `wait_for`, so that cancelling a trial does not cancel its teardown."""

        async def run() -> Any:
            return await pending

        return asyncio.run_coroutine_threadsafe(run(), self).result()

    def holds_up(self, trial: RunningTrial) -> bool:
        """Whether the trial may be waiting for its turn, so that its clock cannot be read yet."""
        serving = self.serving
        if serving is trial:
            return False
        blocked = serving is not None and serving.meter is not None
        return blocked or (serving is None and any(each.context.get(CURRENT_TRIAL) is trial for each in [*self._steps]))

    def cancel(self, trial: RunningTrial) -> bool:
        """False once the trial has nothing left to cancel."""
        if task := self._tasks.get(trial.id):
            self.call_soon_threadsafe(task.cancel)
        return task is not None
