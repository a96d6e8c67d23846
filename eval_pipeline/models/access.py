"""Cheap calls, so that a wrong key, model or server is found before any money is spent."""

import asyncio
import time
from itertools import pairwise
from typing import Any

from eval_pipeline.common.errors import InfrastructureError, describe
from eval_pipeline.models.connections import model_id
from eval_pipeline.models.loops import run_here
from eval_pipeline.models.managed import ManagedModel
from eval_pipeline.models.replies import Reply

_GREETING: Any = [{"role": "user", "content": [{"text": "Reply with: OK"}]}]
_A_TOOL: Any = [
    {"name": "unused", "description": "Never call this.", "inputSchema": {"json": {"type": "object", "properties": {}}}}
]
_AT_ONCE, _TOO_QUICK_TO_TELL_S = 4, 0.03


def slots_shown_by(seconds: list[float]) -> int | None:
    """Alike requests that are sent together come back in waves from a server that works on only one or two."""
    ordered = sorted(seconds)
    waves = "".join("|" if later - earlier > 0.6 * ordered[0] else "." for earlier, later in pairwise(ordered))
    return None if ordered[0] < _TOO_QUICK_TO_TELL_S else {"|||": 1, ".|.": 2}.get(waves)


async def _check(role: str, model: ManagedModel) -> None:
    async def seconds_to_answer() -> float:
        started = time.monotonic()
        await Reply.of(model.stream(_GREETING, may_be_cut_off=True))
        return time.monotonic() - started

    # Some of OpenAI's models take tools only through another API.
    takes_tools = role == "agent" and type(model.inner).__name__ in ("ChatModel", "OpenAIModel")
    await Reply.of(model.stream(_GREETING, _A_TOOL if takes_tools else None, may_be_cut_off=True))
    if model.is_local:
        # Requests then wait in our queue, which no trial is blamed for, and not in the server's.
        model.pacer.limit(slots=slots_shown_by(await asyncio.gather(*(seconds_to_answer() for _ in range(_AT_ONCE)))))


def check_access(role: str, model: ManagedModel) -> None:
    try:
        run_here(_check(role, model))
    except Exception as error:
        raise InfrastructureError(f"Cannot use the {role} model {model_id(model)}: {describe(error)}") from error
