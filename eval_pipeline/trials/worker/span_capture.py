"""Sends the gate each span of the agent's own OpenTelemetry instrumentation, under the trial that caused it.

This is imported only for an agent with `tool_calls_from: spans`, whose environment must have the SDK.
"""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import wraps
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider

from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.trials.worker.ownership import FOLLOWED

_Key = tuple[int, int]
_TRIAL: ContextVar[int | None] = ContextVar("traced trial", default=None)


def _key(context: Any) -> _Key:
    return context.trace_id, context.span_id


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _dump(span: ReadableSpan) -> Message:
    trace_id, span_id = _key(span.context)
    return {
        "trace_id": trace_id,
        "span_id": span_id,
        "parent_span_id": span.parent and span.parent.span_id,
        "name": span.name,
        "scope": {"name": span.instrumentation_scope and span.instrumentation_scope.name},
        "start_time": span.start_time,
        "end_time": span.end_time,
        "status": {"code": span.status.status_code.name, "message": span.status.description},
        "attributes": _plain(span.attributes),
        "events": [{"name": event.name, "attributes": _plain(event.attributes)} for event in span.events],
    }


class SpanCapture(SpanProcessor):
    """Make it before the agent is imported. It listens to every tracer provider, beside the agent's own exporters."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._running: dict[_Key, tuple[int, ReadableSpan]] = {}
        self._answering: set[int] = set()
        FOLLOWED.append(_TRIAL)
        construct = TracerProvider.__init__

        @wraps(construct)
        def construct_and_listen(provider: TracerProvider, *args: Any, **kwargs: Any) -> None:
            construct(provider, *args, **kwargs)
            provider.add_span_processor(self)

        TracerProvider.__init__ = construct_and_listen  # type: ignore[method-assign, assignment]

    def ensure_a_provider(self) -> None:
        """Called once the agent has had its chance to set one."""
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(TracerProvider())

    def on_start(self, span: ReadableSpan, parent_context: Any = None) -> None:
        # The parent comes first, since a thread that one trial started may go on to work for others.
        parent = self._running.get(_key(span.parent)) if span.parent else None
        for trial in (parent[0] if parent else None, _TRIAL.get()):
            if trial is not None and trial in self._answering:
                self._running[_key(span.context)] = trial, span
                return

    def on_end(self, span: ReadableSpan) -> None:
        """Sent at once, so that a crash or a timeout keeps the calls already made."""
        key = _key(span.context)
        owner, _ = self._running.get(key, (None, None))
        if owner in self._answering:
            self._channel.send(id=owner, event="span", span=_dump(span))
        elif owner is None:
            for trial in list(self._answering):
                self._channel.send(id=trial, event="stray span", span=_dump(span))
        self._running.pop(key, None)

    def begin_turn(self, trial: int) -> None:
        _TRIAL.set(trial)
        self._answering.add(trial)

    def end_turn(self, trial: int) -> None:
        """A span that is still open is sent as it stands, with no end."""
        for owner, span in list(self._running.values()):
            if owner == trial:
                self._channel.send(id=trial, event="span", span=_dump(span))
        self._answering.discard(trial)
        _TRIAL.set(None)
