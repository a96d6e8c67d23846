"""A factory that returns a new `strands.Agent`, Graph or Swarm."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from strands import Agent
from strands.hooks import (
    AfterToolCallEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
)
from strands.models import BedrockModel
from strands.multiagent import MultiAgentBase
from strands.tools.tools import PythonAgentTool
from strands.types.tools import AgentTool, ToolResult, ToolUse

from eval_pipeline.calls.names import is_call_to
from eval_pipeline.common.errors import InputError
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.access import check_access
from eval_pipeline.models.connections import model_id
from eval_pipeline.models.loops import run_here
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.meter import current_meter
from eval_pipeline.transcript import ToolCall, Turn, as_text
from eval_pipeline.trials.strands_calls import (
    RECORDER,
    CallRecorder,
    Root,
    members,
    on_every_new_agent,
    record_calls_of,
)
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.host import Host, HostedTrial, check_callable, load, refuse_unknown_stubs
from eval_pipeline.trials.worker.ownership import FOLLOWED, RunningTrial
from eval_pipeline.trials.worker.shared_quota import WorkerModels
from eval_pipeline.world.snapshot import snapshot, tools_as_json
from eval_pipeline.world.stubs import Outcome, Stubs, replacement

_BACKGROUND_S = 2


class StrandsHost(Host):
    def __init__(self, settings: Message, channel: Channel) -> None:
        super().__init__(settings, channel)
        self._config = AgentConfig.model_validate(settings["agent"])
        self._models = WorkerModels(channel)
        self.tool_names: set[str] = set()
        """Of every agent so far, with and without any server's prefix."""
        FOLLOWED.append(RECORDER)
        on_every_new_agent(self._prepare)
        extra = {"model": self._models.connect(self._config.model, converses=True)} if self._config.model else {}
        target, keywords = load(self._config.target, settings), self._config.options | extra
        check_callable(target, f"agent {self._config.target}", ["context"], keywords)
        self._factory = partial(target, **keywords)

    def wait(self, pending: Coroutine[Any, Any, Any]) -> Any:
        return run_here(pending)

    def _manage_model(self, agent: Agent) -> ManagedModel:
        if agent.aux_model is not agent.model:
            agent.aux_model = self._models.adopt(agent.aux_model, self._config.price)
        agent.model = model = self._models.adopt(agent.model, self._config.price)
        return model

    def _note_tools(self, agent: Agent) -> None:
        self.tool_names.update(
            form for name in agent.tool_registry.registry for form in (name, name.rpartition("__")[2])
        )

    def _prepare(self, agent: Agent) -> None:
        def before_invocation(event: BeforeInvocationEvent) -> None:
            self._manage_model(event.agent)
            self._note_tools(event.agent)

        def before_model_call(event: BeforeModelCallEvent) -> None:
            if isinstance(trial := RECORDER.get(), _StrandsTrial):
                trial.report_briefing(event.agent)

        self._note_tools(agent)
        # After the agent's own hooks and plugins, which may change its prompt.
        agent.hooks.add_callback(BeforeModelCallEvent, before_model_call, order=HookOrder.SDK_LAST)
        agent.hooks.add_callback(BeforeInvocationEvent, before_invocation, order=HookOrder.SDK_LAST)
        record_calls_of(agent, lambda: self.channel.send(event="stray call"))

    def build(self, context: dict[str, Any]) -> Root:
        root, factory = self._factory(context), f"The factory {self._config.target}"
        if not isinstance(root, Agent | MultiAgentBase):
            raise InputError(f"{factory} returned {type(root).__name__}, not a strands.Agent, Graph or Swarm.")
        # Trials that share an agent share its memory, so they would not be independent.
        if any(vars(each).setdefault("_eval_pipeline_context", context) is not context for each in members(root)):
            raise InputError(f"{factory} returned one Agent twice. Build a new one each call.")
        return root

    def open(self, trial: RunningTrial, opening: Message) -> HostedTrial:
        return _StrandsTrial(self, trial, opening)

    def answer(self, request: Message) -> Message:
        if request["do"] == "check access" and self._config.model:
            check_access("agent", self._models.connect(self._config.model, converses=True))
            return {}
        agents = list(members(self.build(request["context"])))
        if not agents:
            return {}
        model, chosen = self._manage_model(agents[0]), self._config.model
        if request["do"] == "check access":
            check_access("agent", model)
        hosted = not chosen.self_hosted if chosen else isinstance(model.inner, BedrockModel)
        unlimited = isinstance(model.inner, BedrockModel) and not model.inner.config.get("max_tokens")
        tools = {spec["name"]: spec for agent in agents for spec in agent.tool_registry.get_all_tool_specs()}
        return {
            "model": model_id(model),
            "price": model.price and model.price.model_dump(),
            "hosted": hosted,
            "on_provider": hosted or bool(chosen) or model.is_local,
            "reserves": model.get_config().get("max_tokens") if unlimited else None,
            "prompt_chars": len(agents[0].system_prompt or ""),
            "tools": snapshot(list(tools.values())),
        }

    def notice(self, message: Message) -> None:
        self._models.grant(message["ticket"])


def _stub_of(tool: AgentTool, outcome: Outcome) -> AgentTool:
    def stub(tool_use: ToolUse, **_: Any) -> ToolResult:
        text = outcome.get("error") or as_text(replacement(outcome))
        status: Any = "error" if "error" in outcome else "success"
        return {"toolUseId": tool_use["toolUseId"], "status": status, "content": [{"text": text}]}

    return PythonAgentTool(tool.tool_name, tool.tool_spec, stub)


class _StrandsTrial(HostedTrial, CallRecorder):
    """Each call is sent to the gate before it runs, so that one which takes the process down is still seen."""

    _root: Root

    def __init__(self, host: StrandsHost, trial: RunningTrial, opening: Message) -> None:
        super().__init__()
        self._host, self._trial, self._context, self._session_id = (
            host,
            trial,
            opening["context"],
            opening["session_id"],
        )
        self._stubs = Stubs(opening["stubs"])
        self._to_append: dict[tuple[int, str], str] = {}
        self._reported: dict[Agent, list[str]] = {}
        """The agents that have called their model in this turn, and the tools that each had."""

    def report_briefing(self, agent: Agent) -> None:
        """Only a member's prompt, and only at its first call of a turn: any other could repeat a made-up id."""
        tools = agent.tool_registry.dynamic_tools | agent.tool_registry.registry
        if self._reported.get(agent) == list(tools):
            return
        prompt = snapshot(agent.system_prompt) if agent in self._members and agent not in self._reported else None
        self._reported[agent] = list(tools)
        self._host.channel.send_with_next(
            id=self._trial.id,
            event="briefing",
            instructions=f"[{self._members[agent]}]\n{prompt}" if prompt and self._in_a_team else prompt or "",
            tools=tools_as_json([tool.tool_spec for tool in tools.values()]),
        )

    def before_call(self, event: BeforeToolCallEvent[Any]) -> ToolCall | None:
        call, tool = super().before_call(event), event.selected_tool
        name = next((name for name in self._stubs.by_tool if call and is_call_to(call, name)), None)
        if name and tool and not event.cancel_tool and (outcome := self._stubs.outcome_for(name)):
            if "append" in outcome:
                self._to_append[id(event.agent), event.tool_use["toolUseId"]] = outcome["append"]
            else:
                event.selected_tool = _stub_of(tool, outcome)
        return call

    def after_call(self, event: AfterToolCallEvent[Any]) -> None:
        if text := self._to_append.pop((id(event.agent), event.tool_use["toolUseId"]), None):
            event.result = {**event.result, "content": [*event.result["content"], {"text": text}]}
        super().after_call(event)

    def on_call(self, number: int, call: ToolCall) -> None:
        self._host.channel.send(id=self._trial.id, event="call", number=number, call=call.model_dump())

    def on_aside(self, text: str) -> None:
        self._host.channel.send(id=self._trial.id, event="aside", text=text)

    def build(self) -> None:
        with self.recording():
            self._root = self._host.build(self._context)
        for agent in members(self._root):
            agent.trace_attributes = {"session.id": self._session_id, **agent.trace_attributes}

    def respond(self, messages: list[dict[str, str]]) -> Message:
        self._reported.clear()
        run_here(self.play_turn(self._root, turn := Turn(input=messages[-1]["content"])))
        # A tool may have set an agent going and not waited for it.
        with current_meter().waiting():
            self._trial.wait_for_background(_BACKGROUND_S)
        advice = "The agent has no such tool. If only a nested agent has it, list it under agent.tools."
        refuse_unknown_stubs(self._stubs, self._host.tool_names, self._host.settings, advice)
        return {"output": turn.output}

    def close(self) -> None:
        self.over = True
