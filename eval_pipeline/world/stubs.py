"""Replaces a tool's outcome, where a case asks for that."""

import copy
import inspect
import threading
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from eval_pipeline.world.snapshot import snapshot

Outcome = dict[str, Any]
"""One of `error`, `result`, `empty` and `append`."""


class StubError(RuntimeError):
    """What a tool raises when its case makes it fail."""


class Stubs:
    """One trial's."""

    def __init__(self, by_tool: dict[str, Outcome | list[Outcome]]) -> None:
        self.by_tool = by_tool
        self.calls: Counter[str] = Counter()
        self._lock = threading.Lock()

    def outcome_for(self, tool: str) -> Outcome | None:
        """Of this call. None for the real tool."""
        with self._lock:
            self.calls[tool] += 1
            stub, number = self.by_tool.get(tool), self.calls[tool]
        return next(iter(stub[number - 1 :]), None) if isinstance(stub, list) else stub


CURRENT_STUBS: ContextVar[Stubs | None] = ContextVar("stubs", default=None)
STUBBABLE: set[str] = set()
"""The names of the tools that have been wrapped in this process."""


def replacement(outcome: Outcome) -> Any:
    return copy.deepcopy(outcome.get("result", {}))


def _with_text(result: Any, text: str) -> Any:
    result = snapshot(result)
    if isinstance(result, dict):
        return result | {"note": f"{result['note']}\n{text}" if "note" in result else text}
    return [*result, text] if isinstance(result, list) else text if result is None else f"{result}\n{text}"


def stubbable(
    tool: Callable[..., Any] | None = None, *, name: str | None = None, fails_with: Callable[[str], Any] = StubError
) -> Any:
    """Lets a case's `stubs` replace this tool's outcome. Outside a trial, the tool is called as ever.

    `fails_with` is given a stub's error. What it returns is raised if it is an exception, and is otherwise the result.
    """
    if tool is None:
        return partial(stubbable, name=name, fails_with=fails_with)
    if not (inspect.isroutine(tool) or isinstance(tool, partial)):
        raise TypeError("@stubbable goes on the function itself, below the framework's own decorator")
    STUBBABLE.add(known_as := name or tool.__name__)  # type: ignore[union-attr]

    def outcome_now() -> Outcome:
        stubs = CURRENT_STUBS.get()
        return (stubs.outcome_for(known_as) if stubs else None) or {"append": ""}

    def finish(outcome: Outcome, real: Any) -> Any:
        if "append" in outcome:
            return _with_text(real, outcome["append"]) if outcome["append"] else real
        if "error" not in outcome:
            return replacement(outcome)
        if isinstance(failure := fails_with(outcome["error"]), BaseException):
            raise failure
        return failure

    @wraps(tool)
    def call(*args: Any, **kwargs: Any) -> Any:
        outcome = outcome_now()
        return finish(outcome, tool(*args, **kwargs) if "append" in outcome else None)

    @wraps(tool)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        outcome = outcome_now()
        return finish(outcome, await tool(*args, **kwargs) if "append" in outcome else None)

    return call_async if inspect.iscoroutinefunction(tool) else call
