"""Structured output through `response_format`, which OpenAI-compatible servers enforce as they decode.

Strands forces a tool instead, and llama.cpp ignores a `tool_choice` that names one.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from copy import copy
from functools import lru_cache
from typing import Any

import openai
from pydantic import BaseModel
from strands.types.content import Messages
from strands.types.tools import ToolSpec

from eval_pipeline.models.openai_chat import ChatModel
from eval_pipeline.models.replies import Reply

_MOST_REASONING_CHARS = 1500
"""About the 250 words that the library's evaluators ask for."""


@lru_cache
def _strict_schema(output: type[BaseModel], max_tokens: int | None) -> dict[str, Any]:
    schema: dict[str, Any] = openai.pydantic_function_tool(output)["function"]["parameters"]
    for name, field in schema.get("properties", {}).items():
        # A small model repeats itself until it is cut off. A token has a few characters, so this leaves room to score.
        if max_tokens and name in ("reason", "reasoning") and field.get("type") == "string":
            field.setdefault("maxLength", min(max_tokens, _MOST_REASONING_CHARS))
    return schema


class SchemaModel(ChatModel):
    """Takes `structured_output_model` as Strands' Bedrock and Anthropic models do, with its tool last."""

    _format: dict[str, Any] | None = None

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._by_tool: set[type[BaseModel]] = set()
        """Outputs whose schema the server rejected or ignored, which are forced as a tool."""

    def format_request(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        request = super().format_request(*args, **kwargs)
        if self._format:
            request["response_format"] = {"type": "json_schema", "json_schema": self._format}
            # llama.cpp holds the model to the schema without showing it. Some templates allow one system message.
            system = [message["content"] for message in request["messages"] if message["role"] == "system"]
            system.append(f"Reply with only a JSON object of this schema: {json.dumps(self._format['schema'])}")
            others = [message for message in request["messages"] if message["role"] != "system"]
            request["messages"] = [{"role": "system", "content": "\n\n".join(system)}, *others]
        return request

    def _held_to(self, name: str, output: type[BaseModel]) -> SchemaModel:
        """A copy, because requests run at once and Strands passes nothing of ours to `format_request`."""
        held = copy(self)
        # OpenAI's own models get `max_completion_tokens`, and so no `maxLength`, which some of them reject.
        params: Any = self.config["params"]
        held._format = {"name": name, "strict": True, "schema": _strict_schema(output, params.get("max_tokens"))}
        return held

    async def _force(
        self, output: type[BaseModel], messages: Messages, tool: ToolSpec, system_prompt: str | None
    ) -> Reply:
        name, reply = tool["name"], None
        if output not in self._by_tool:
            with suppress(openai.BadRequestError, openai.UnprocessableEntityError):
                reply = await Reply.of(self._held_to(name, output).stream(messages, None, system_prompt))
        by_tool = reply is None
        if reply is None:
            reply = await Reply.of(self.stream(messages, [tool], system_prompt, tool_choice={"tool": {"name": name}}))
        # A way that worked is kept, and one that did not gives way to the other. A reply cut off says nothing of it.
        if reply.stop_reason != "max_tokens":
            worked = reply.as_object(name) is not None
            (self._by_tool.add if by_tool == worked else self._by_tool.discard)(output)
        return reply

    async def stream(
        self,
        messages: Messages,
        tool_specs: list[ToolSpec] | None = None,
        system_prompt: str | None = None,
        **kwargs: Any,
    ) -> AsyncGenerator[Any]:
        if tool_specs and (output := kwargs.get("structured_output_model")):
            reply = await self._force(output, messages, tool_specs[-1], system_prompt)
        else:
            reply = await Reply.of(super().stream(messages, tool_specs, system_prompt, **kwargs))
        for event in reply.events:
            yield event
