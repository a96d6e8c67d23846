"""Any Python function: `respond(messages, context)`, sync or async."""

import inspect
import threading
from collections.abc import Awaitable, Coroutine
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING, Any

from eval_pipeline.errors import InputError
from eval_pipeline.trials.worker.blame import ThreadTable
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.host import Host, HostedTrial, check_callable, load, refuse_unknown_stubs
from eval_pipeline.trials.worker.ownership import FOLLOWED, RunningTrial
from eval_pipeline.trials.worker.session import Session
from eval_pipeline.world.snapshot import snapshot_reply
from eval_pipeline.world.stubs import CURRENT_STUBS, STUBBABLE, Stubs

if TYPE_CHECKING:
    from eval_pipeline.trials.worker.fair_loop import FairLoop


class PythonHost(Host):
    def __init__(self, settings: Message, channel: Channel, table: ThreadTable) -> None:
        super().__init__(settings, channel)
        self._table, self._lock = table, threading.Lock()
        self._loop: FairLoop | None = None
        FOLLOWED.append(CURRENT_STUBS)
        # For a remote agent, the worker holds the environment alone.
        if reference := settings["agent"].get("python"):
            self._load_agent(reference, settings["agent"]["options"])

    def _load_agent(self, reference: str, options: dict[str, Any]) -> None:
        target = load(reference, self.settings)
        declared = list(inspect.signature(target).parameters)[2:] if callable(target) else []
        self.takes_session = "session" in declared and "session" not in options
        keywords = options | ({"session": None} if self.takes_session else {})
        check_callable(target, f"agent {reference}", ["messages", "context"], keywords)
        self.respond = partial(target, **options)
        if inspect.iscoroutinefunction(target):
            self._working_loop()

    def wait(self, pending: Coroutine[Any, Any, Any]) -> Any:
        return self._working_loop().wait_for_environment(pending)

    def _working_loop(self) -> "FairLoop":
        from eval_pipeline.trials.worker.fair_loop import FairLoop

        with self._lock:
            # In an empty context, or its thread would belong to the trial that came first.
            self._loop = self._loop or Context().run(FairLoop, self._table)
            return self._loop

    def settle(self, returned: Awaitable[Any] | Any, trial: RunningTrial) -> Any:
        return self._working_loop().wait_for(returned, trial) if inspect.isawaitable(returned) else returned

    def held_up_s(self, trial: RunningTrial) -> float:
        return self._loop.held_up_s(trial) if self._loop and not trial.in_environment else 0

    def forget(self, trial: RunningTrial) -> None:
        if self._loop:
            self._loop.forget(trial)

    def shared_threads(self) -> set[int]:
        return {self._loop.thread.ident or 0} if self._loop else set()

    def cancel(self, trial: RunningTrial) -> bool:
        return self._loop is not None and self._loop.cancel(trial)

    def answer(self, request: Message) -> Message:
        return {"names": sorted(STUBBABLE)}

    def open(self, trial: RunningTrial, opening: Message) -> HostedTrial:
        return _PythonTrial(self, trial, opening)


class _PythonTrial(HostedTrial):
    def __init__(self, host: PythonHost, trial: RunningTrial, opening: Message) -> None:
        self._host, self._trial, self._context = host, trial, opening["context"]
        self._session, self._stubs = Session(opening["session_id"]), Stubs(opening["stubs"])

    def _check_stubs_took_effect(self, calls: list[Any]) -> None:
        advice = "Check its name, and wrap its function in eval_pipeline.world.stubbable."
        refuse_unknown_stubs(self._stubs, STUBBABLE, self._host.settings, advice)
        succeeded = {
            str(call.get("name")).rpartition("__")[2]
            for call in calls
            if isinstance(call, dict) and not call.get("error")
        }
        if bypassed := [name for name in self._stubs.by_tool if name in succeeded and not self._stubs.calls[name]]:
            raise InputError(f"stubs: the agent called {bypassed[0]}, but not through its stub. {advice}")

    def respond(self, messages: list[dict[str, str]]) -> Message:
        host, asked = self._host, messages[-1]["content"]
        CURRENT_STUBS.set(self._stubs)
        extra = {"session": self._session} if host.takes_session else {}
        returned = snapshot_reply(host.settle(host.respond(messages, self._context, **extra), self._trial))
        if (reply := returned.get("reply")) and (extra or self._stubs.by_tool):
            calls = reply["tool_calls"] if isinstance(reply.get("tool_calls"), list) else []
            self._check_stubs_took_effect(calls)
            self._session.note_turn(asked, reply["output"], calls)
        return returned

    def close(self) -> None:
        self._host.forget(self._trial)
