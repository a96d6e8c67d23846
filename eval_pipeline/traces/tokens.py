"""A span's token counts, with each cached token counted once."""

from eval_pipeline.models.usage import Usage
from eval_pipeline.traces.span import Attributes, first_of

_INPUT = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
_OUTPUT = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")
_TOTAL = ("gen_ai.usage.total_tokens", "llm.usage.total_tokens", "llm.token_count.total")
_CACHE_READ = (
    "gen_ai.usage.cache_read.input_tokens",
    "gen_ai.usage.cache_read_input_tokens",
    "gen_ai.usage.cache_read_tokens",
    "gen_ai.usage.input_tokens.cached",
    "gen_ai.usage.details.cache_read_tokens",
    "gen_ai.usage.details.cache_read_input_tokens",
    "llm.token_count.prompt_details.cache_read",
)
_CACHE_WRITE = (
    "gen_ai.usage.cache_creation.input_tokens",
    "gen_ai.usage.cache_write.input_tokens",
    "gen_ai.usage.cache_creation_input_tokens",
    "gen_ai.usage.cache_write_input_tokens",
    "gen_ai.usage.details.cache_write_tokens",
    "gen_ai.usage.details.cache_creation_input_tokens",
    "llm.token_count.prompt_details.cache_write",
)


def usage_in(attributes: Attributes, cached_apart: bool = False) -> Usage:
    """The conventions count cached tokens among the input, while Anthropic's and Bedrock's own figures do not.

    So they are taken out of it, unless the dialect says `cached_apart` or the figures themselves show as much.
    """
    given, returned, total, read, written = (
        int(float(first_of(attributes, *keys) or 0)) for keys in (_INPUT, _OUTPUT, _TOTAL, _CACHE_READ, _CACHE_WRITE)
    )
    cached = read + written
    is_apart = cached_apart or cached > given or total == given + returned + cached
    return Usage(
        calls=1,
        input_tokens=given if is_apart else given - cached,
        output_tokens=returned,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cost_usd=first_of(attributes, "llm.cost.total", "operation.cost") or None,
    )
