"""One trial in a worker process, as the gate sees it."""

import time
from collections.abc import Callable
from typing import Any

from eval_pipeline.calls.briefings import tools_in
from eval_pipeline.common.errors import AgentError, InfrastructureError, InputError, PipelineError, describe
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.meter import current_meter
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.transcript import Briefing, FirstState, ToolCall, Transcript, Turn
from eval_pipeline.trials.adapters.base import Conversation, ProcessLostError
from eval_pipeline.trials.adapters.reply import chat_messages, record_reply
from eval_pipeline.trials.adapters.traced_calls import TracedCalls
from eval_pipeline.trials.adapters.worker_link import WorkerLink
from eval_pipeline.trials.worker.channel import WORLD_REQUESTS, Message
from eval_pipeline.trials.worker.host import refuse_bypassed_stubs
from eval_pipeline.world.changes import Change


class LocalConversation(Conversation):
    def __init__(
        self,
        config: AgentConfig,
        world_limit_s: float | None,
        link: WorkerLink,
        number: int,
        opening: Message,
        release: Callable[[], None],
    ) -> None:
        self._config, self._world_limit_s = config, world_limit_s
        self._link, self._number, self._opening, self._release = link, number, opening, release
        self._calls: dict[int, ToolCall] = {}
        self._traced = TracedCalls(config.price) if config.python and config.tool_calls_from == "spans" else None
        self._answered = 0
        self._has_state = False
        self._answering = True
        """False once it has timed out or lost its process. A worker that is left tears the world down by itself."""

    def _take_news(self, message: Message, turn: Turn) -> None:
        if message["event"] == "aside":
            turn.asides.append(message["text"])
        elif message["event"] == "briefing":
            turn.briefings += (Briefing(message["instructions"], tools_in(message["tools"])),)
        elif message["event"] == "span" and self._traced:
            self._traced.take(message["span"])
        elif message["event"] == "stray span" and self._traced:
            self._traced.take_stray(message["span"])
        elif message["event"] == "stray call":
            turn.calls_observed = False
        elif call := self._calls.get(message["number"]):
            call.result, call.error = message["call"]["result"], message["call"]["error"]
        else:
            self._calls[message["number"]] = call = ToolCall(**message["call"])
            turn.tool_calls.append(call)

    def _lost(self, message: Message, timeout: str) -> Exception:
        self._answering = False
        if message["culprit"] != self._number:
            return ProcessLostError(f"the agent's process {message['how']}", message.get("suspects"))
        self.ended_its_process = True
        return AgentError(timeout if message.get("timed_out") else f"the agent's process {message['how']}")

    def _raised(self, message: Message, timeout: str) -> Exception:
        if message["blame"] == "timeout":
            self._answering = False
            return AgentError(timeout)
        text = describe(PipelineError(message["message"]))
        if message["blame"] == "agent":
            return AgentError(text + message["place"])
        return InputError(text) if message["blame"] == "config" else InfrastructureError(text)

    def ask(self, request: str, turn: Turn, **details: Any) -> Message:
        inbox, asked_at = self._link.inboxes[self._number], time.monotonic()
        limit_s = self._world_limit_s if request in WORLD_REQUESTS else self._config.timeout_s
        timeout = f"timed out after {limit_s:g} s"
        self._link.ask(self._number, do=request, limit_s=limit_s, **self._opening, **details)
        self._opening = {}
        while (message := inbox.get())["event"] not in ("done", "lost", "broke"):
            self._take_news(message, turn)
        if message["event"] == "broke":
            raise message["error"]
        if message["event"] == "lost":
            turn.latency_s = time.monotonic() - asked_at
            raise self._lost(message, timeout)
        turn.latency_s = message["latency_s"]
        turn.usage = total_usage(Usage(**each) for each in message["usage"]) if message["usage"] else None
        if "blame" in message:
            raise self._raised(message, timeout)
        return dict(message["result"])

    def _ask_world(self, request: str, **details: Any) -> Message:
        """A fault in the environment is an error, and never the agent's failure."""
        try:
            return self.ask(request, Turn(input=""), **details)
        except ProcessLostError:
            raise
        except (AgentError, InfrastructureError) as error:
            raise InfrastructureError(f"the environment failed to {request}: {error}") from None

    def set_up(self, transcript: Transcript) -> None:
        if self._world_limit_s:
            entered = self._ask_world("set up", for_remote_agent=self._config.is_remote)
            transcript.context = entered["context"]
            if state := entered.get("state"):
                self._has_state = True
                transcript.first_state = FirstState.of(self._link.bases[state["base"]], state["differences"])

    def read_changes(self) -> list[Change] | None:
        return list(self._ask_world("read state")["changes"]) if self._has_state and self._answering else None

    def tear_down(self) -> None:
        if self._world_limit_s and self._answering:
            self._ask_world("tear down")

    def _respond_with_spans(self, traced: TracedCalls, turn: Turn, history: list[Turn]) -> None:
        last_calls = [call.model_dump(mode="json") for past in history[-1:] for call in past.tool_calls]
        try:
            with current_meter().waiting():
                returned = self.ask("respond", turn, messages=chat_messages(history, turn), last_calls=last_calls)
            record_reply(turn, returned, self._config.price)
        finally:
            traced.record(turn)
        succeeded = [call.name for call in turn.tool_calls if not call.error]
        refuse_bypassed_stubs(returned["unused_stubs"], succeeded)
        self._answered += 1

    def finish(self, turns: list[Turn]) -> None:
        # A crash or a timeout says more than the spans that it cut short.
        if self._traced and self._traced.problem and self._answered == len(turns):
            raise InfrastructureError(f"the agent's tool calls could not be observed: {self._traced.problem}")

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        if self._traced:
            self._respond_with_spans(self._traced, turn, history)
            return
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
