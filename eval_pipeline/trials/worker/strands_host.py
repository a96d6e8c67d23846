"""A factory that returns a new `strands.Agent`, Graph or Swarm."""

from typing import Any

from strands import Agent
from strands.hooks import BeforeInvocationEvent, HookOrder
from strands.models import BedrockModel
from strands.multiagent import MultiAgentBase

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.errors import InputError
from eval_pipeline.models.loops import run_here
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.providers import check_access, model_id
from eval_pipeline.transcript import ToolCall, Turn
from eval_pipeline.trials.snapshot import snapshot
from eval_pipeline.trials.strands_calls import (
    RECORDER,
    CallRecorder,
    Root,
    members,
    on_every_new_agent,
    record_calls_of,
)
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.host import Host, HostedTrial, load_callable
from eval_pipeline.trials.worker.ownership import FOLLOWED, RunningTrial
from eval_pipeline.trials.worker.shared_quota import WorkerModels


class StrandsHost(Host):
    def __init__(self, settings: Message, channel: Channel) -> None:
        super().__init__(settings, channel)
        self._config = AgentConfig.model_validate(settings["agent"])
        self._models = WorkerModels(channel)
        FOLLOWED.append(RECORDER)
        on_every_new_agent(self._prepare)
        extra = {"model": self._models.connect(self._config.model, converses=True)} if self._config.model else {}
        self._factory = load_callable(settings, ["context"], **extra)

    def _manage_model(self, agent: Agent) -> ManagedModel:
        if agent.aux_model is not agent.model:
            agent.aux_model = self._models.adopt(agent.aux_model, self._config.price)
        agent.model = model = self._models.adopt(agent.model, self._config.price)
        return model

    def _prepare(self, agent: Agent) -> None:
        def before_invocation(event: BeforeInvocationEvent) -> None:
            self._manage_model(event.agent)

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

    def open(self, trial: RunningTrial, context: dict[str, Any], session_id: str) -> HostedTrial:
        return _StrandsTrial(self, trial, context, session_id)

    def answer(self, request: Message) -> Message:
        agents = list(members(self.build(request["context"])))
        if not agents:
            return {}
        model, chosen = self._manage_model(agents[0]), self._config.model
        if request["do"] == "check access":
            check_access("agent", model)
        hosted = not chosen.self_hosted if chosen else isinstance(model.inner, BedrockModel)
        tools = {spec["name"]: spec for agent in agents for spec in agent.tool_registry.get_all_tool_specs()}
        return {
            "model": model_id(model),
            "price": model.price and model.price.model_dump(),
            "hosted": hosted,
            "on_provider": hosted or bool(chosen),
            "tools": snapshot(list(tools.values())),
        }

    def notice(self, message: Message) -> None:
        self._models.grant(message["ticket"])


class _StrandsTrial(HostedTrial, CallRecorder):
    """Each call is sent to the gate before it runs, so that one which takes the process down is still seen."""

    _root: Root

    def __init__(self, host: StrandsHost, trial: RunningTrial, context: dict[str, Any], session_id: str) -> None:
        super().__init__()
        self._host, self._trial, self._context, self._session_id = host, trial, context, session_id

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
        run_here(self.converse(self._root, turn := Turn(input=messages[-1]["content"])))
        return {"output": turn.output}

    def close(self) -> None:
        self.over = True
