"""Any Python function: `respond(messages, context)`, sync or async."""

import inspect
import threading
from collections.abc import Awaitable, Coroutine
from contextvars import Context
from functools import partial
from typing import TYPE_CHECKING, Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.user_code import signature_of
from eval_pipeline.models.meter import current_meter
from eval_pipeline.trials.worker.blame import ThreadTable
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.host import (
    STUB_ADVICE,
    Host,
    HostedTrial,
    check_callable,
    load,
    refuse_bypassed_stubs,
    refuse_unknown_stubs,
)
from eval_pipeline.trials.worker.ownership import FOLLOWED, RunningTrial
from eval_pipeline.trials.worker.session import Session
from eval_pipeline.world.snapshot import snapshot_reply
from eval_pipeline.world.stubs import CURRENT_STUBS, STUBBABLE, Stubs

if TYPE_CHECKING:
    from eval_pipeline.trials.worker.fair_loop import FairLoop
    from eval_pipeline.trials.worker.span_capture import SpanCapture

_BACKGROUND_S = 2


def _span_capture(channel: Channel) -> "SpanCapture":
    try:
        from eval_pipeline.trials.worker.span_capture import SpanCapture
    except ImportError as error:
        raise InputError(f"`tool_calls_from: spans` needs opentelemetry-sdk where the agent runs: {error}.") from None
    return SpanCapture(channel)


class PythonHost(Host):
    def __init__(self, settings: Message, channel: Channel, table: ThreadTable) -> None:
        super().__init__(settings, channel)
        self._table, self._lock = table, threading.Lock()
        self._loop: FairLoop | None = None
        FOLLOWED.append(CURRENT_STUBS)
        self.capture: SpanCapture | None = None
        # For a remote agent, the worker holds the environment alone.
        if reference := settings["agent"].get("python"):
            if settings["agent"].get("tool_calls_from") == "spans":
                self.capture = _span_capture(channel)
            self._load_agent(reference, settings["agent"]["options"])
            if self.capture:
                self.capture.ensure_a_provider()

    def _load_agent(self, reference: str, options: dict[str, Any]) -> None:
        target = load(reference, self.settings)
        declared = list(signature_of(target).parameters)[2:] if callable(target) else []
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

    def _call_agent(self, messages: list[dict[str, str]]) -> Any:
        host = self._host
        extra = {"session": self._session} if host.takes_session else {}
        return host.settle(host.respond(messages, self._context, **extra), self._trial)

    def _call_traced_agent(self, capture: "SpanCapture", messages: list[dict[str, str]]) -> Any:
        capture.begin_turn(self._trial.id)
        try:
            returned = self._call_agent(messages)
            with current_meter().waiting():
                self._trial.wait_for_background(_BACKGROUND_S)
            return returned
        finally:
            capture.end_turn(self._trial.id)

    def respond(self, messages: list[dict[str, str]]) -> Message:
        host, asked, stubs = self._host, messages[-1]["content"], self._stubs
        CURRENT_STUBS.set(stubs)
        answer = self._call_traced_agent(host.capture, messages) if host.capture else self._call_agent(messages)
        returned = snapshot_reply(answer)
        unused = [name for name in stubs.by_tool if not stubs.calls[name]]
        if (reply := returned.get("reply")) and (host.takes_session or stubs.by_tool):
            calls = reply["tool_calls"] if isinstance(reply.get("tool_calls"), list) else []
            refuse_unknown_stubs(stubs, STUBBABLE, host.settings, STUB_ADVICE)
            succeeded = [str(call.get("name")) for call in calls if isinstance(call, dict) and not call.get("error")]
            refuse_bypassed_stubs(unused, succeeded)
            self._session.note_turn(asked, reply["output"], calls)
        return returned | {"unused_stubs": unused} if host.capture else returned

    def note_last_calls(self, calls: list[Message]) -> None:
        if self._session.history:
            last = self._session.history.pop()
            self._session.note_turn(last["input"], last["output"], calls)

    def close(self) -> None:
        self._host.forget(self._trial)
