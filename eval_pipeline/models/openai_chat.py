"""Chat Completions, as the servers that imitate it really take it."""

import re
from collections.abc import AsyncGenerator
from typing import Any

import openai
from strands.models.openai import OpenAIModel

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.models.replies import Reply

_LEAST_A_TOKEN = re.compile(r"[^\W\d_]+|\d{1,3}|[^\w\s]{3,}")
_SMALLEST_WINDOW = 2000


def was_cut(sent: str, tokens_read: int) -> bool:
    """Ollama drops what does not fit its window, or all but half a window, and only its count of tokens shows it."""
    if tokens_read < _SMALLEST_WINDOW:
        return False
    fills_a_window = any(abs(tokens_read - 2**power) <= 8 for power in range(11, 19))
    return len(sent) / 4.5 > tokens_read if fills_a_window else len(_LEAST_A_TOKEN.findall(sent)) > 1.05 * tokens_read


def _texts(value: Any) -> str:
    if isinstance(value, dict):
        parts = (value.get(key) for key in ("text", "json", "content", "toolResult"))
        return " ".join(each if isinstance(each, str) else _texts(each) for each in parts if each)
    return " ".join(map(_texts, value)) if isinstance(value, list) else ""


class ChatModel(OpenAIModel):
    self_hosted = False

    def format_request(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        request = super().format_request(*args, **kwargs)
        # vLLM rejects an empty list.
        return {key: value for key, value in request.items() if key != "tools" or value}

    async def _reply(self, *args: Any, **kwargs: Any) -> Reply:
        params: Any = self.config["params"]
        old_name = "max_tokens" in params
        try:
            return await Reply.of(super().stream(*args, **kwargs))
        except openai.BadRequestError as error:
            # Local servers know only the old name, and Azure's reasoning models only the new one.
            if not old_name or "max_completion_tokens" not in str(error):
                raise
            if limit := params.pop("max_tokens", None):
                params["max_completion_tokens"] = limit
        return await Reply.of(super().stream(*args, **kwargs))

    async def stream(
        self, messages: Any, tool_specs: Any = None, system_prompt: str | None = None, **kwargs: Any
    ) -> AsyncGenerator[Any]:
        reply = await self._reply(messages, tool_specs, system_prompt, **kwargs)
        read = reply.counts.get("inputTokens", 0)
        if self.self_hosted and was_cut(f"{system_prompt or ''} {_texts(messages)}", read):
            raise InfrastructureError(
                f"the server read only {read:,} tokens of a longer prompt. Raise its context length, "
                "which for Ollama is OLLAMA_CONTEXT_LENGTH"
            )
        for event in reply.events:
            yield event
