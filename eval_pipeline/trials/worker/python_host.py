"""Any Python function: `respond(messages, context)`, sync or async."""

import inspect
import threading
from collections.abc import Awaitable
from contextvars import Context
from typing import TYPE_CHECKING, Any

from eval_pipeline.trials.snapshot import snapshot_reply
from eval_pipeline.trials.worker.blame import ThreadTable
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.host import Host, HostedTrial, load_callable
from eval_pipeline.trials.worker.ownership import RunningTrial

if TYPE_CHECKING:
    from eval_pipeline.trials.worker.fair_loop import FairLoop


class PythonHost(Host):
    def __init__(self, settings: Message, channel: Channel, table: ThreadTable) -> None:
        super().__init__(settings, channel)
        self.respond = load_callable(settings, ["messages", "context"])
        self._table, self._lock = table, threading.Lock()
        self._loop: FairLoop | None = None
        self._on_loop: set[int] = set()
        if inspect.iscoroutinefunction(self.respond):
            self._working_loop()

    def _working_loop(self) -> "FairLoop":
        from eval_pipeline.trials.worker.fair_loop import FairLoop

        with self._lock:
            # In an empty context, or its thread would belong to the trial that came first.
            self._loop = self._loop or Context().run(FairLoop, self._table)
            return self._loop

    def settle(self, returned: Awaitable[Any] | Any, trial: RunningTrial) -> Any:
        if not inspect.isawaitable(returned):
            return returned
        self._on_loop.add(trial.id)
        try:
            return self._working_loop().wait_for(returned, trial)
        finally:
            self._on_loop.discard(trial.id)

    def holds_up(self, trial: RunningTrial) -> bool:
        return self._loop is not None and trial.id in self._on_loop and self._loop.holds_up(trial)

    def cancel(self, trial: RunningTrial) -> bool:
        return self._loop is not None and self._loop.cancel(trial)

    def open(self, trial: RunningTrial, context: dict[str, Any], session_id: str) -> HostedTrial:
        return _PythonTrial(self, trial, context)


class _PythonTrial(HostedTrial):
    def __init__(self, host: PythonHost, trial: RunningTrial, context: dict[str, Any]) -> None:
        self._host, self._trial, self._context = host, trial, context

    def respond(self, messages: list[dict[str, str]]) -> Message:
        return snapshot_reply(self._host.settle(self._host.respond(messages, self._context), self._trial))
