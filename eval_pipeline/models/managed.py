"""A Strands model whose calls are paced, retried, counted and capped."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from copy import copy
from functools import partial
from typing import Any, cast

from strands.models import BedrockModel, Model
from strands.types.exceptions import ContextWindowOverflowException

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.config.models import DEFAULT_MAX_TOKENS, ModelConfig
from eval_pipeline.models.faults import Fault, causes, classify, http_status
from eval_pipeline.models.loops import SharedLoop
from eval_pipeline.models.meter import current_meter
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.models.prices import price_of
from eval_pipeline.models.replies import Reply
from eval_pipeline.models.usage import usage_of_reply

_CLAUDE_OUTPUT_WEIGHT, _MODEST_TOKENS = 5, 4096
# A budget for thinking, which goes in the last two, must be under the limit.
_SETTINGS_OF_LENGTH = {"max_tokens", "additional_request_fields", "additional_args"}
_TRANSPORT_PACKAGES = ("botocore", "urllib3", "httpx", "httpcore", "openai", "anthropic")


class CallLimitError(InfrastructureError):
    pass


def _provider_fault(error: BaseException) -> Fault | None:
    """Whatever goes wrong at a provider is not the agent's fault, except a request that it rejects."""
    if fault := classify(error):
        return fault
    status = http_status(error)
    if status == 404:
        return Fault.DENIED
    if status in (400, 413, 422) or isinstance(error, ContextWindowOverflowException):
        return None
    if any(type(cause).__name__ == "ParamValidationError" for cause in causes(error)):
        return None
    in_transport = any(type(cause).__module__.startswith(_TRANSPORT_PACKAGES) for cause in causes(error))
    return Fault.UNAVAILABLE if in_transport else None


def _most_output(model: Model) -> int:
    config = model.get_config()
    settings = (config.get("params") or {}) | config if isinstance(config, dict) else {}
    return int(settings.get("max_tokens") or settings.get("max_completion_tokens") or 0)


class ManagedModel(Model):
    may_trim = True

    def __init__(
        self, inner: Model, pacer: Pacer, config: ModelConfig, loop: SharedLoop | None = None, *, is_ours: bool = True
    ) -> None:
        """`is_ours` is false for a model that the user built, of which `config` gives only the name and address."""
        self.inner, self.pacer, self.price = inner, pacer, price_of(config)
        self.is_local = (config.base_url or "").startswith("http:")
        self._loop = loop
        self._has_our_limit = is_ours and config.max_tokens == DEFAULT_MAX_TOKENS
        self._output_weight = _CLAUDE_OUTPUT_WEIGHT if "anthropic.claude" in config.model else 1
        self._tokens_per_character = 0.25
        self._supports_structured_output = inner._supports_structured_output

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    @property
    def model_info(self) -> Any:
        return self.inner.model_info

    def get_config(self) -> Any:
        return self.inner.get_config()

    def update_config(self, **model_config: Any) -> None:
        self.inner.update_config(**model_config)

    def _modest(self) -> Model | None:
        """A copy that reserves less, of a Bedrock model that would reserve all that the model can write."""
        inner = self.inner
        if type(inner) is not BedrockModel or inner.config.keys() & _SETTINGS_OF_LENGTH:
            return None
        modest = copy(inner)
        modest.config = inner.config | {"max_tokens": _MODEST_TOKENS}
        return modest if _most_output(inner) > _MODEST_TOKENS else None

    def _quota_used(self, reply: Reply) -> int:
        """By Bedrock's rule, under which what is read from the cache is free."""
        usage = usage_of_reply(reply.counts)
        return usage.input_tokens + usage.cache_write_tokens + self._output_weight * usage.output_tokens

    async def _complete(self, start: Callable[[], AsyncIterable[Any]], characters: int, most_output: int) -> Reply:
        """Hold the events back until the reply is whole, so that a stream that breaks can be retried."""
        meter = current_meter()
        if meter.max_calls is not None and len(meter.calls) >= meter.max_calls:
            raise CallLimitError(f"no valid reply in {meter.max_calls} model calls")

        async def request() -> Reply:
            return await (
                asyncio.wrap_future(self._loop.submit(Reply.of(start()))) if self._loop else Reply.of(start())
            )

        reserved = round(characters * self._tokens_per_character) + most_output
        try:
            reply = await self.pacer.call(request, _provider_fault, reserved, self._quota_used)
        except ContextWindowOverflowException as error:
            if self.may_trim:
                raise
            # Strands would answer this exception by cutting the conversation and asking again.
            raise InfrastructureError(f"the text is too long for the model: {error}") from None
        meter.calls.append(usage := usage_of_reply(reply.counts).priced(self.price))
        if read := usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens:
            self._tokens_per_character += (min(1, read / characters) - self._tokens_per_character) / 8
        return reply

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        # Providers poll for this many times a call, and a reply that is held back whole cannot be cut short anyway.
        kwargs.pop("cancel_signal", None)
        may_be_cut_off = kwargs.pop("may_be_cut_off", False)
        # A reply that needs more than the modest limit is asked for again in full, so the agent is not cut short.
        for model in filter(None, [self._modest(), self.inner]):
            reply = await self._complete(partial(model.stream, *args, **kwargs), len(str(args)), _most_output(model))
            if reply.stop_reason != "max_tokens":
                break
        if reply.stop_reason == "max_tokens" and self._has_our_limit and not may_be_cut_off:
            raise InfrastructureError(
                f"the reply was cut off at the default of {DEFAULT_MAX_TOKENS:,} tokens, reasoning included. "
                "Raise `max_tokens` for this model"
            )
        for event in reply.events:
            yield event

    async def structured_output(self, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        start = cast(Callable[..., AsyncIterable[Any]], self.inner.structured_output)
        for event in (
            await self._complete(lambda: start(*args, **kwargs), len(str(args)), _most_output(self.inner))
        ).events:
            yield event
