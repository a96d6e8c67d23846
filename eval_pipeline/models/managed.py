"""A Strands model whose calls are paced, retried, counted and capped."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from typing import Any, cast

from strands.models import Model
from strands.types.exceptions import ContextWindowOverflowException

from eval_pipeline.config.models import Price
from eval_pipeline.errors import InfrastructureError
from eval_pipeline.models.faults import Fault, causes, classify, http_status
from eval_pipeline.models.loops import SharedLoop
from eval_pipeline.models.meter import current_meter
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.models.usage import usage_of_reply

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


class ManagedModel(Model):
    def __init__(
        self, inner: Model, pacer: Pacer, price: Price | None, *, loop: SharedLoop | None = None, may_trim: bool = True
    ) -> None:
        self.inner = inner
        self.price = price
        self._pacer = pacer
        self._loop = loop
        self._may_trim = may_trim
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

    async def _complete(self, start: Callable[[], AsyncIterable[Any]]) -> list[Any]:
        """Hold the events back until the reply is whole, so that a stream that breaks can be retried."""
        meter = current_meter()
        if meter.max_calls is not None and len(meter.calls) >= meter.max_calls:
            raise CallLimitError(f"no valid reply in {meter.max_calls} model calls")

        async def collect() -> list[Any]:
            return [event async for event in start()]

        async def request() -> list[Any]:
            return await (asyncio.wrap_future(self._loop.submit(collect())) if self._loop else collect())

        try:
            events = await self._pacer.call(request, _provider_fault)
        except ContextWindowOverflowException as error:
            if self._may_trim:
                raise
            # Strands would answer this exception by cutting the conversation and asking again.
            raise InfrastructureError(f"the text is too long for the model: {error}") from None
        raw = (event.get("event", event) for event in events)
        counts: dict[str, Any] = next((event["metadata"].get("usage", {}) for event in raw if "metadata" in event), {})
        meter.calls.append(usage_of_reply(counts).priced(self.price))
        return events

    async def stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        # Providers poll for this many times a call, and a reply that is held back whole cannot be cut short anyway.
        kwargs.pop("cancel_signal", None)
        for event in await self._complete(lambda: self.inner.stream(*args, **kwargs)):
            yield event

    async def structured_output(self, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        start = cast(Callable[..., AsyncIterable[Any]], self.inner.structured_output)
        for event in await self._complete(lambda: start(*args, **kwargs)):
            yield event
