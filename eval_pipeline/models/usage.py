"""Tokens and dollars."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt

from eval_pipeline.config.models import Price


def _spelled(*names: str) -> int:
    return Field(0, validation_alias=AliasChoices(*names))


class Usage(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    calls: NonNegativeInt = 0
    input_tokens: NonNegativeInt = _spelled("input_tokens", "inputTokens", "prompt_tokens")
    output_tokens: NonNegativeInt = _spelled("output_tokens", "outputTokens", "completion_tokens")
    cache_read_tokens: NonNegativeInt = _spelled("cache_read_tokens", "cacheReadInputTokens")
    cache_write_tokens: NonNegativeInt = _spelled("cache_write_tokens", "cacheWriteInputTokens")
    cost_usd: NonNegativeFloat | None = None
    """None where the price is unknown, which is not the same as free."""

    def priced(self, price: Price | None) -> Self:
        # With no token count, a price would make an unmeasured call look free.
        if self.cost_usd is not None or price is None or not (self.input_tokens or self.output_tokens):
            return self
        micro_dollars = (
            self.input_tokens * price.input
            + self.output_tokens * price.output
            + self.cache_read_tokens * (price.input if price.cache_read is None else price.cache_read)
            + self.cache_write_tokens * (price.input if price.cache_write is None else price.cache_write)
        )
        return self.model_copy(update={"cost_usd": micro_dollars / 1e6})


def usage_of_reply(counts: dict[str, Any]) -> Usage:
    """From Strands' counts. OpenAI has cached tokens among the input and Bedrock has not, which the total shows."""
    usage = Usage.model_validate({**counts, "calls": 1})
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    if 0 < cached <= usage.input_tokens and counts.get("totalTokens") == usage.input_tokens + usage.output_tokens:
        return usage.model_copy(update={"input_tokens": usage.input_tokens - cached})
    return usage


def total_usage(parts: Iterable[Usage]) -> Usage:
    parts = list(parts)
    if len(parts) == 1:
        return parts[0]
    costs = [part.cost_usd for part in parts if part.cost_usd is not None]
    counts = {name: sum(getattr(part, name) for part in parts) for name in Usage.model_fields if name != "cost_usd"}
    return Usage(**counts, cost_usd=sum(costs) if len(costs) == len(parts) else None)
