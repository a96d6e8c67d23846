"""A factory that returns a new `strands.Agent`."""

from pathlib import Path
from typing import Any

from strands import Agent
from strands.hooks import AfterToolCallEvent, BeforeToolCallEvent, MessageAddedEvent
from strands.models import BedrockModel

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.errors import AgentError, InputError
from eval_pipeline.limits import MAX_CALLS_PER_TURN
from eval_pipeline.models.loops import run_here
from eval_pipeline.models.providers import Models
from eval_pipeline.transcript import ToolCall, Turn, as_text, decode_if_json
from eval_pipeline.trials.adapters.base import GENTLE_CONCURRENCY, Adapter, AgentProfile, Conversation
from eval_pipeline.trials.adapters.python import load_callable
from eval_pipeline.trials.adapters.reply import snapshot

_HOSTED_CONCURRENCY = 96


def result_of_blocks(blocks: list[Any]) -> Any:
    values = [block["json"] if "json" in block else decode_if_json(block.get("text", block)) for block in blocks]
    return values[0] if len(values) == 1 else values


class StrandsAdapter(Adapter):
    def __init__(self, config: AgentConfig, folder: Path, models: Models) -> None:
        super().__init__(config)
        self._models = models
        extra = {"model": models.connect(config.model, converses=True)} if config.model else {}
        self._factory = load_callable(config, folder, ["context"], **extra)

    def _build(self, context: dict[str, Any]) -> Agent:
        agent = self._factory(context)
        if not isinstance(agent, Agent):
            raise InputError(f"The factory {self.config.target} returned {type(agent).__name__}, not a strands.Agent.")
        # Trials that share an agent share its memory, so they would not be independent.
        if vars(agent).setdefault("_eval_pipeline_context", context) is not context:
            raise InputError(f"The factory {self.config.target} returned one Agent twice. Build a new one each call.")
        agent.model = self._models.adopt(agent.model, self.config.price)
        return agent

    def open(self, context: dict[str, Any], session_id: str) -> Conversation:
        agent = self._build(context)
        agent.trace_attributes = {"session.id": session_id, **agent.trace_attributes}
        return StrandsConversation(agent)

    def profile(self, context: dict[str, Any]) -> AgentProfile:
        try:
            agent = self._build(dict(context))
        except InputError:
            raise
        except Exception:
            # The same crash will fail this case's trials, and be reported there.
            return super().profile(context)
        chosen, model = self.config.model, self._models.adopt(agent.model, self.config.price)
        hosted = not chosen.self_hosted if chosen else isinstance(model.inner, BedrockModel)
        tools = [dict(spec) for spec in agent.tool_registry.get_all_tool_specs()]
        return AgentProfile(model, hosted or bool(chosen), tools, _HOSTED_CONCURRENCY if hosted else GENTLE_CONCURRENCY)


class StrandsConversation(Conversation):
    """Reads calls from hooks, since spans lose results and mix up concurrent sessions."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._turn = Turn(input="")
        self._running: dict[str, list[ToolCall]] = {}
        agent.hooks.add_callback(BeforeToolCallEvent, self._before_call)
        agent.hooks.add_callback(AfterToolCallEvent, self._after_call)
        agent.hooks.add_callback(MessageAddedEvent, self._message_added)

    def _before_call(self, event: BeforeToolCallEvent) -> None:
        args = snapshot(event.tool_use["input"])
        call = ToolCall(
            name=event.tool_use["name"], args=args if isinstance(args, dict) else {}, error="the call did not finish"
        )
        self._turn.tool_calls.append(call)
        self._running.setdefault(event.tool_use["toolUseId"], []).append(call)

    def _after_call(self, event: AfterToolCallEvent) -> None:
        if waiting := self._running.get(event.tool_use["toolUseId"]):
            call = waiting.pop(0)
            result = result_of_blocks(snapshot(event.result.get("content", [])))
            failed = event.result["status"] == "error"
            call.result, call.error = (None, as_text(result) or "the tool failed") if failed else (result, None)

    def _message_added(self, event: MessageAddedEvent) -> None:
        blocks = event.message["content"]
        if len(self._turn.tool_calls) > MAX_CALLS_PER_TURN:
            raise AgentError(f"more than {MAX_CALLS_PER_TURN:,} tool calls in one turn")
        if event.message["role"] == "assistant" and any("toolUse" in block for block in blocks):
            self._turn.asides += [snapshot(block["text"]) for block in blocks if block.get("text")]

    async def respond_async(self, turn: Turn) -> None:
        self._turn = turn
        turn.output = snapshot(str(await self._agent.invoke_async(turn.input)).rstrip("\n"))

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        run_here(self.respond_async(turn))
