"""A `python` or `strands` agent, run in worker processes so that nothing it does can take the gate down."""

import itertools
import threading
import time
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.errors import AgentError, InfrastructureError, InputError, PipelineError, describe
from eval_pipeline.models.meter import current_meter
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.transcript import ToolCall, Turn
from eval_pipeline.trials.adapters.base import Adapter, AgentProfile, Conversation, ProcessLostError
from eval_pipeline.trials.adapters.reply import chat_messages, record_reply
from eval_pipeline.trials.adapters.worker_link import WorkerLink
from eval_pipeline.trials.worker.channel import Message


def _close_all(links: list[WorkerLink]) -> None:
    while links:
        links.pop().close()


class LocalAdapter(Adapter):
    def __init__(self, config: AgentConfig, start_worker: Callable[[], WorkerLink]) -> None:
        super().__init__(config)
        self._start_worker = start_worker
        self._links = [start_worker()]
        self._close = weakref.finalize(self, _close_all, self._links)
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        self._alone = 0
        """How many trials have, or are waiting for, the workers to themselves."""
        self._profile: AgentProfile | None = None
        self._links[0].wait_until_started()

    def _free_link(self, alone: bool) -> WorkerLink | None:
        if not self._close.alive:
            raise InfrastructureError("the run has ended")
        # A worker is replaced only once every trial in it is stored, and never runs beside its replacement.
        for link in [link for link in self._links if link.retired and not link.inboxes]:
            link.close()
            self._links.remove(link)
        if any(link.inboxes for link in self._links) if alone else self._alone:
            return None
        idlest = min(
            (link for link in self._links if not link.retired), key=lambda link: len(link.inboxes), default=None
        )
        if (idlest is None or idlest.inboxes) and len(self._links) < self.config.processes:
            self._links.append(idlest := self._start_worker())
        return idlest

    def open(self, context: dict[str, Any], session_id: str, alone: bool = False) -> "_LocalConversation":
        with self._changed:
            self._alone += alone
            while (link := self._free_link(alone)) is None:
                self._changed.wait()
            link.inboxes[number := next(self._numbers)] = SimpleQueue()

        def release() -> None:
            link.send(id=number, do="close")
            with self._changed:
                del link.inboxes[number]
                self._alone -= alone
                self._changed.notify_all()

        link.wait_until_started()
        return _LocalConversation(self.config, link, number, {"context": context, "session_id": session_id}, release)

    def _ask(self, question: str, context: dict[str, Any]) -> Message:
        conversation = self.open(context, "")
        try:
            return conversation.ask(question, Turn(input=""))
        finally:
            conversation.release()

    def profile(self, context: dict[str, Any]) -> AgentProfile:
        if self._profile is None and self.config.strands:
            try:
                self._profile = AgentProfile(**self._ask("profile", context))
            except (AgentError, InfrastructureError):
                # The same will happen to this case's trials, and be reported there.
                self._profile = super().profile(context)
        return self._profile or super().profile(context)

    def check_access(self, context: dict[str, Any]) -> None:
        try:
            self._ask("check access", context)
        except AgentError as error:
            raise InfrastructureError(f"Cannot use the agent's model: {error}") from None

    def close(self) -> None:
        with self._changed:
            self._close()
            self._changed.notify_all()


class _LocalConversation(Conversation):
    def __init__(
        self, config: AgentConfig, link: WorkerLink, number: int, opening: Message, release: Callable[[], None]
    ) -> None:
        self._config, self._link, self._number, self._opening, self._release = config, link, number, opening, release
        self._calls: dict[int, ToolCall] = {}

    def _take_news(self, message: Message, turn: Turn) -> None:
        if message["event"] == "aside":
            turn.asides.append(message["text"])
        elif message["event"] == "stray call":
            turn.calls_observed = False
        elif call := self._calls.get(message["number"]):
            call.result, call.error = message["call"]["result"], message["call"]["error"]
        else:
            self._calls[message["number"]] = call = ToolCall(**message["call"])
            turn.tool_calls.append(call)

    def _lost(self, message: Message) -> Exception:
        if message["culprit"] != self._number:
            return ProcessLostError(f"the agent's process {message['how']}", message.get("suspects"))
        self.ended_its_process = True
        return self._timeout() if message.get("timed_out") else AgentError(f"the agent's process {message['how']}")

    def _timeout(self) -> AgentError:
        return AgentError(f"timed out after {self._config.timeout_s:g} s")

    def _raised(self, message: Message) -> Exception:
        if message["blame"] == "timeout":
            return self._timeout()
        text = describe(PipelineError(message["message"]))
        if message["blame"] == "agent":
            return AgentError(text + message["place"])
        return InputError(text) if message["blame"] == "config" else InfrastructureError(text)

    def ask(self, request: str, turn: Turn, **details: Any) -> Message:
        inbox, asked_at = self._link.inboxes[self._number], time.monotonic()
        self._link.ask(self._number, do=request, **self._opening, **details)
        self._opening = {}
        while (message := inbox.get())["event"] not in ("done", "lost", "broke"):
            self._take_news(message, turn)
        if message["event"] == "broke":
            raise message["error"]
        if message["event"] == "lost":
            turn.latency_s = time.monotonic() - asked_at
            raise self._lost(message)
        turn.latency_s = message["latency_s"]
        turn.usage = total_usage(Usage(**each) for each in message["usage"]) if message["usage"] else None
        if "blame" in message:
            raise self._raised(message)
        return dict(message["result"])

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        # A Strands agent's calls are reported as they are made, and any other's only in its reply.
        turn.calls_observed = bool(self._config.strands)
        # The worker keeps this turn's clock.
        with current_meter().waiting():
            returned = self.ask("respond", turn, messages=chat_messages(history, turn))
        if self._config.strands:
            turn.output = returned["output"]
        else:
            record_reply(turn, returned, self._config.price)

    def release(self) -> None:
        self._release()
