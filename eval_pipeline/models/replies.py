"""Reads structured output from the stream events of one whole reply."""

import json
import uuid
from collections.abc import AsyncIterable
from dataclasses import dataclass
from typing import Any, Self


def _tool_started(event: Any) -> Any:
    return event.get("contentBlockStart", {}).get("start", {}).get("toolUse")


def _delta(event: Any) -> Any:
    return event.get("contentBlockDelta", {}).get("delta", {})


@dataclass(frozen=True)
class Reply:
    events: list[Any]

    @classmethod
    async def of(cls, stream: AsyncIterable[Any]) -> Self:
        return cls([event async for event in stream])

    @property
    def stop_reason(self) -> str | None:
        return next((event["messageStop"]["stopReason"] for event in self.events if "messageStop" in event), None)

    @property
    def counts(self) -> dict[str, Any]:
        raw = (event.get("event", event) for event in self.events)
        return next((event["metadata"].get("usage", {}) for event in raw if "metadata" in event), {})

    def as_object(self, tool: str) -> dict[str, Any] | None:
        """The input of a lone call to `tool`, or else the text if all of it is one JSON object.

        JSON within prose does not count: a judge may be quoting the agent.
        """
        called = [use["name"] for use in map(_tool_started, self.events) if use]
        if called not in ([], [tool]):
            return None
        deltas = map(_delta, self.events)
        parts = (delta.get("toolUse", {}).get("input", "") if called else delta.get("text", "") for delta in deltas)
        try:
            found = json.loads("".join(parts))
        except ValueError:
            return None
        return found if isinstance(found, dict) else None

    def as_call(self, tool: str, fields: dict[str, Any]) -> list[Any]:
        """The events of a call to `tool`, which is the only form of output that Strands takes at a first request."""
        use = next(filter(None, map(_tool_started, self.events)), {"toolUseId": uuid.uuid4().hex, "name": tool})
        # Thinking is kept, since a provider may want it back in the next turn.
        kept = [
            event
            for event in self.events
            if not (_tool_started(event) or _delta(event).keys() & {"text", "toolUse"} or "messageStop" in event)
        ]
        return [
            *kept,
            {"contentBlockStart": {"start": {"toolUse": use}}},
            {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(fields)}}}},
            {"contentBlockStop": {}},
            {"messageStop": {"stopReason": "tool_use"}},
        ]
