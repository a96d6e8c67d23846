"""Enters the user's `environment` for one trial, reads its state, and tears it down."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, contextmanager
from contextvars import Context, copy_context
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.trials.worker.channel import Channel, Message
from eval_pipeline.world.changes import Bases, applied, differences
from eval_pipeline.world.snapshot import snapshot

Wait = Callable[[Coroutine[Any, Any, Any]], Any]


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending


class Environment:
    def __init__(self, reference: str, make: Callable[..., Any], channel: Channel, wait: Wait) -> None:
        if inspect.isgeneratorfunction(make):
            make = contextmanager(make)
        elif inspect.isasyncgenfunction(make):
            make = asynccontextmanager(make)
        self.reference, self.make, self.wait = reference, make, wait
        self._channel, self._bases, self._lock = channel, Bases(), threading.Lock()
        self._sent: set[str] = set()

    def first_state(self, state: Any) -> tuple[Any, Message]:
        """A copy to compare later states with, and how the gate is to know it."""
        base, changes = self._bases.describe(state)
        with self._lock:
            if base.digest not in self._sent:
                self._sent.add(base.digest)
                self._channel.send(event="base state", base=base)
        return applied(base.value, changes), {"base": base.digest, "differences": changes}


class _HeldOpen:
    """An async context manager, entered and left in one task as its cancel scopes and context variables need."""

    def __init__(self, manager: Any, wait: Wait) -> None:
        self._manager, self._wait = manager, wait

    async def _enter(self) -> tuple[Any, Context]:
        import asyncio

        entered, self._leaving = asyncio.get_running_loop().create_future(), asyncio.Event()

        async def hold() -> None:
            async with self._manager as reader:
                entered.set_result((reader, copy_context()))
                await self._leaving.wait()

        self._holding = asyncio.ensure_future(hold())
        await asyncio.wait([entered, self._holding], return_when=asyncio.FIRST_COMPLETED)
        if not entered.done():
            self._holding.result()
        return entered.result()  # type: ignore[no-any-return]

    async def _leave(self) -> None:
        self._leaving.set()
        await self._holding

    def __enter__(self) -> Any:
        reader, context = self._wait(self._enter())
        for variable, value in context.items():
            variable.set(value)
        return reader

    def __exit__(self, *_: Any) -> None:
        self._wait(self._leave())


class World:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._entered: list[Any] = []
        self._read: Callable[[], Any] | None = None
        self._state: Any = None
        self.torn_down = threading.Event()
        self.torn_down.set()

    @property
    def is_standing(self) -> bool:
        return bool(self._entered)

    def _current(self, read: Callable[[], Any]) -> Any:
        state = read()
        if inspect.isawaitable(state):
            state = self._environment.wait(_awaited(state))
        if state is None:
            raise ValueError("the function that reads the state gave None. Have it return the state")
        return state

    def set_up(self, setup: Any, context: dict[str, Any], for_remote_agent: bool) -> Message:
        environment, given = self._environment, dict(context)
        manager = environment.make({} if setup is None else setup, context)
        if hasattr(manager, "__aenter__"):
            manager = _HeldOpen(manager, environment.wait)
        if not hasattr(manager, "__enter__"):
            raise InputError(f"The environment {environment.reference} must be a context manager: have it `yield`.")
        self._read = manager.__enter__()
        self.torn_down.clear()
        self._entered.append(manager)
        if self._read is not None and not callable(self._read):
            raise InputError(f"The environment {environment.reference} must yield a function that gives the state.")
        if for_remote_agent:
            return {"context": snapshot(context), **self._first_state()}
        # Only what could name the user or a record, since the whole world may be in there too.
        added = {
            key: value for key, value in context.items() if isinstance(value, str | int) and value != given.get(key)
        }
        return {"context": added, **self._first_state()}

    def _first_state(self) -> Message:
        if self._read is None:
            return {}
        self._state, described = self._environment.first_state(self._current(self._read))
        return {"state": described}

    def read_changes(self) -> Message:
        if self._read is None:
            return {"changes": None}
        changes = list(differences(self._state, self._current(self._read)))
        self._state = applied(self._state, changes)
        return {"changes": changes}

    def tear_down(self) -> Message:
        """Any thread may call it, and only the first does anything."""
        try:
            manager = self._entered.pop()
        except IndexError:
            return {}
        try:
            manager.__exit__(None, None, None)
        finally:
            self.torn_down.set()
        return {}
