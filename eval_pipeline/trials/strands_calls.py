"""Reads calls from the hooks of every Strands agent, since spans lose results and mix up concurrent sessions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from strands import Agent
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, HookOrder, MessageAddedEvent
from strands.multiagent import MultiAgentBase, MultiAgentResult, Status

from eval_pipeline.calls.failures import reported_error
from eval_pipeline.common.errors import AgentError
from eval_pipeline.common.limits import MAX_CALLS_PER_TURN
from eval_pipeline.transcript import ToolCall, Turn, result_of_blocks
from eval_pipeline.world.snapshot import snapshot

Root = Agent | MultiAgentBase
_HAND_OVER = "handoff_to_agent"


def members(root: Any) -> dict[Agent, str]:
    """The agents that answer the user themselves, with their names: a lone agent, or a graph's or swarm's nodes."""
    if isinstance(root, Agent):
        return {root: root.name}
    found: dict[Agent, str] = {}
    for name, node in getattr(root, "nodes", {}).items():
        found |= {node.executor: name} if isinstance(node.executor, Agent) else members(node.executor)
    return found


def _final_text(result: Any) -> str:
    """A graph or a swarm replies in the words of the node that ran last."""
    if not isinstance(result, MultiAgentResult):
        return str(result).rstrip("\n")
    for node in result.results.values():
        if isinstance(node.result, Exception):
            raise node.result
    ran = getattr(result, "execution_order", None) or getattr(result, "node_history", None)
    if result.status is not Status.COMPLETED or not result.results:
        raise AgentError(f"the agents ended as {result.status.value}, with no reply")
    return _final_text(result.results[ran[-1].node_id if ran else list(result.results)[-1]].result)


class CallRecorder:
    """One conversation's calls, by whichever agent. Override the `on_` methods to hear of each as it happens."""

    def __init__(self) -> None:
        self.turn = Turn(input="")
        self.over = False
        self._members: dict[Agent, str] = {}
        self._in_a_team = False
        self._running: dict[tuple[int, str], list[tuple[int, ToolCall]]] = {}
        self._calls = 0
        self._lock = threading.Lock()

    def on_call(self, number: int, call: ToolCall) -> None:
        """Called as a call starts and again as it ends. `number` counts through the whole conversation."""

    def on_aside(self, text: str) -> None: ...

    @contextmanager
    def recording(self) -> Iterator[None]:
        token = RECORDER.set(self)
        try:
            yield
        finally:
            RECORDER.reset(token)

    async def play_turn(self, root: Root, turn: Turn) -> None:
        self.turn, self._members, self._in_a_team = turn, members(root), not isinstance(root, Agent)
        with self.recording():
            turn.output = snapshot(_final_text(await root.invoke_async(turn.input)))

    def before_call(self, event: BeforeToolCallEvent[Any]) -> ToolCall | None:
        tool, use = event.selected_tool, event.tool_use
        if tool and tool.tool_type == "structured_output":
            return None
        args, listed_as = snapshot(use["input"]), getattr(getattr(tool, "mcp_tool", None), "name", None)
        call = ToolCall(
            name=use["name"],
            args=args if isinstance(args, dict) else {},
            error="the call did not finish",
            agent=self._members.get(event.agent, event.agent.name),
            nested=event.agent not in self._members or (self._in_a_team and use["name"] == _HAND_OVER),
            listed_as=None if listed_as == use["name"] else listed_as,
        )
        with self._lock:
            self._calls += 1
            self.turn.tool_calls.append(call)
            self._running.setdefault((id(event.agent), use["toolUseId"]), []).append((self._calls, call))
            self.on_call(self._calls, call)
        return call

    def after_call(self, event: AfterToolCallEvent[Any]) -> None:
        if waiting := self._running.get((id(event.agent), event.tool_use["toolUseId"])):
            number, call = waiting.pop(0)
            result = result_of_blocks(snapshot(event.result.get("content", [])))
            call.error = reported_error({"status": event.result["status"]}, result)
            call.result = None if call.error else result
            self.on_call(number, call)

    def message_added(self, event: MessageAddedEvent[Any]) -> None:
        blocks = event.message["content"]
        if len(self.turn.tool_calls) > MAX_CALLS_PER_TURN:
            raise AgentError(f"more than {MAX_CALLS_PER_TURN:,} tool calls in one turn")
        speaks = event.agent in self._members and event.message["role"] == "assistant"
        if speaks and any("toolUse" in block for block in blocks):
            for text in (snapshot(block["text"]) for block in blocks if block.get("text")):
                self.turn.asides.append(text)
                self.on_aside(text)


RECORDER: ContextVar[CallRecorder | None] = ContextVar("recorder", default=None)


def record_calls_of(agent: Agent, on_stray_call: Callable[[], None] = lambda: None) -> None:
    """Its calls go to whichever conversation set it going. `on_stray_call` hears of one that belongs to none."""

    def before_call(event: BeforeToolCallEvent[Any]) -> None:
        if (recorder := RECORDER.get()) and not recorder.over:
            recorder.before_call(event)
        else:
            on_stray_call()

    def after_call(event: AfterToolCallEvent[Any]) -> None:
        if recorder := RECORDER.get():
            recorder.after_call(event)

    def message_added(event: MessageAddedEvent[Any]) -> None:
        if recorder := RECORDER.get():
            recorder.message_added(event)

    # After the agent's own hooks, which may change a call's tool or arguments.
    agent.hooks.add_callback(BeforeToolCallEvent, before_call, order=HookOrder.SDK_LAST)
    agent.hooks.add_callback(AfterToolCallEvent, after_call, order=HookOrder.SDK_FIRST)
    agent.hooks.add_callback(MessageAddedEvent, message_added)


def on_every_new_agent(prepare: Callable[[Agent], None]) -> None:
    """Strands has no hook for this, and an agent that a tool builds for itself can be reached in no other way."""
    initialize = Agent.__init__

    @wraps(initialize)
    def initialize_and_prepare(self: Agent, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        prepare(self)

    Agent.__init__ = initialize_and_prepare  # type: ignore[method-assign]
