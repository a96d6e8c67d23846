"""Any Python function: `respond(messages, context)`, sync or async."""

import inspect
import threading
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.errors import AgentError, InputError
from eval_pipeline.models.loops import SharedLoop
from eval_pipeline.models.meter import current_meter
from eval_pipeline.transcript import Turn
from eval_pipeline.trials.adapters.base import Adapter, Conversation
from eval_pipeline.trials.adapters.reply import chat_messages, record_reply
from eval_pipeline.user_code import load_object


def load_callable(config: AgentConfig, folder: Path, parameters: list[str], **extra: Any) -> Callable[..., Any]:
    target = load_object(config.target, folder)
    keywords = config.options | extra
    try:
        inspect.signature(target).bind(*parameters, **keywords)
    except TypeError as error:
        wanted = ", ".join([*parameters, *(f"{name}=..." for name in keywords)])
        raise InputError(f"The agent {config.target} must be callable as ({wanted}): {error}.") from None
    return partial(target, **keywords)


async def _wait_for(pending: Awaitable[Any]) -> Any:
    return await pending


class PythonAdapter(Adapter):
    def __init__(self, config: AgentConfig, folder: Path) -> None:
        super().__init__(config)
        self._respond = load_callable(config, folder, ["messages", "context"])
        self._lock = threading.Lock()
        self._loop: SharedLoop | None = None
        self._overran = False

    def open(self, context: dict[str, Any], session_id: str) -> Conversation:
        return _PythonConversation(self, context)

    def _working_loop(self) -> SharedLoop:
        with self._lock, current_meter().waiting():
            # A coroutine that hangs in sync code takes its loop with it.
            if self._loop is None or (self._overran and not self._loop.responds(within_s=0.5)):
                self._loop = SharedLoop()
            self._overran = False
            return self._loop

    def call(self, messages: list[dict[str, str]], context: dict[str, Any]) -> Any:
        returned = self._respond(messages, context)
        if not inspect.isawaitable(returned):
            return returned
        running = self._working_loop().submit(_wait_for(returned))
        try:
            running.exception(timeout=self.config.timeout_s)
        except TimeoutError:
            self._overran = True
            running.cancel()
            raise AgentError(f"timed out after {self.config.timeout_s:g} s") from None
        return running.result()


class _PythonConversation(Conversation):
    def __init__(self, adapter: PythonAdapter, context: dict[str, Any]) -> None:
        self._adapter = adapter
        self._context = context

    def respond(self, turn: Turn, history: list[Turn]) -> None:
        returned = self._adapter.call(chat_messages(history, turn), self._context)
        record_reply(turn, returned, self._adapter.config.price)
