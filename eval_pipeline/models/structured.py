"""A model for judges and simulated users, whose structured output is forced on the first request.

Left alone, Strands offers the output as a tool that the model may ignore, and forces it only after a reply in prose.
"""

from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ValidationError
from strands.models import Model
from strands.tools import convert_pydantic_to_tool_spec
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.loops import SharedLoop
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.models.replies import Reply

Output = type[BaseModel]
StandIns = Mapping[Output, Output]
"""What to ask for in place of an output. The stand-in's dump supplies the fields that the reply leaves out."""


def _awaited_output(invocation_state: dict[str, Any] | None) -> Output | None:
    agent = (invocation_state or {}).get("agent")
    tools = agent.tool_registry.dynamic_tools.values() if agent else []
    return next((tool.structured_output_model for tool in tools if tool.tool_type == "structured_output"), None)


@lru_cache
def _tool_spec(name: str, asked: Output) -> ToolSpec:
    return {**convert_pydantic_to_tool_spec(asked), "name": name}


class StructuredModel(ManagedModel):
    may_trim = False

    def __init__(
        self, inner: Model, pacer: Pacer, config: ModelConfig, loop: SharedLoop | None, stand_ins: StandIns
    ) -> None:
        super().__init__(inner, pacer, config, loop)
        self._stand_ins, self._takes_cache_points = stand_ins, config.takes_cache_points

    async def _ask(
        self, output: Output, messages: Messages, tools: list[ToolSpec], system_prompt: str | None, **kwargs: Any
    ) -> tuple[Reply, dict[str, Any] | None]:
        """The reply, and the output's fields if it gave them."""
        name, asked = output.__name__, self._stand_ins.get(output, output)
        others = [tool for tool in tools if tool["name"] != name]
        # An agent with tools of its own stays free to call them, until Strands sees that it has finished.
        if not others or kwargs.get("tool_choice"):
            kwargs |= {"tool_choice": {"tool": {"name": name}}, "structured_output_model": asked}
        reply = await Reply.of(super().stream(messages, [*others, _tool_spec(name, asked)], system_prompt, **kwargs))
        if reply.stop_reason == "max_tokens":
            raise InfrastructureError("its reply was cut off. Raise `max_tokens` for this model")
        fields = reply.as_object(name)
        if fields is not None and asked is not output:
            # Strands shows the model what is wrong with an invalid reply.
            with suppress(ValidationError):
                fields = asked.model_validate(fields).model_dump() | fields
        return reply, fields

    async def stream(
        self,
        messages: Messages,
        tool_specs: list[ToolSpec] | None = None,
        system_prompt: str | None = None,
        **kwargs: Any,
    ) -> AsyncGenerator[Any]:
        if output := _awaited_output(kwargs.get("invocation_state")):
            reply, fields = await self._ask(output, messages, tool_specs or [], system_prompt, **kwargs)
            events = reply.events if fields is None else reply.as_call(output.__name__, fields)
        else:
            events = [event async for event in super().stream(messages, tool_specs, system_prompt, **kwargs)]
        for event in events:
            yield event

    async def structured_output(
        self, output_model: Output, prompt: Messages, system_prompt: str | None = None, **_: Any
    ) -> AsyncGenerator[Any]:
        if not self._takes_cache_points:
            prompt = [
                {**each, "content": [block for block in each["content"] if "cachePoint" not in block]}
                for each in prompt
            ]
        _reply, fields = await self._ask(output_model, prompt, [], system_prompt)
        yield {"output": output_model.model_validate(fields)}
