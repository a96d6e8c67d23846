"""A `python` or `strands` agent, run in worker processes so that nothing it does can take the gate down."""

import itertools
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from eval_pipeline.common.errors import AgentError, InfrastructureError
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.models.prices import price_of
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Turn
from eval_pipeline.trials.adapters.base import Adapter, AgentProfile
from eval_pipeline.trials.adapters.local_conversation import LocalConversation
from eval_pipeline.trials.adapters.worker_link import WorkerLink
from eval_pipeline.trials.worker.channel import Message


def _close_all(links: list[WorkerLink]) -> None:
    while links:
        links.pop().close()


class LocalAdapter(Adapter):
    def __init__(
        self, config: AgentConfig, start_worker: Callable[[], WorkerLink], world_limit_s: float | None
    ) -> None:
        """`world_limit_s` is None where there is no environment."""
        super().__init__(config)
        self._world_limit_s = world_limit_s
        self._start_worker = start_worker
        self._links = [start_worker()]
        self._close = weakref.finalize(self, _close_all, self._links)
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        self._alone = 0
        """How many trials have, or are waiting for, the workers to themselves."""
        self._profile: AgentProfile | None = None
        self._links[0].wait_until_started()

    def _free_link(self, alone: bool) -> WorkerLink | None:
        if not self._close.alive:
            raise InfrastructureError("the run has ended")
        # A worker is replaced only once every trial in it is stored, and never runs beside its replacement.
        for link in [link for link in self._links if link.retired and not link.inboxes]:
            link.close()
            self._links.remove(link)
        if any(link.inboxes for link in self._links) if alone else self._alone:
            return None
        idlest = min(
            (link for link in self._links if not link.retired), key=lambda link: len(link.inboxes), default=None
        )
        if (idlest is None or idlest.inboxes) and len(self._links) < self.config.processes:
            self._links.append(idlest := self._start_worker())
        return idlest

    def open(self, case: Case, session_id: str, alone: bool = False) -> LocalConversation:
        with self._changed:
            self._alone += alone
            while (link := self._free_link(alone)) is None:
                self._changed.wait()
            link.inboxes[number := next(self._numbers)] = SimpleQueue()

        def release() -> None:
            link.end_trial(number)
            with self._changed:
                del link.inboxes[number]
                self._alone -= alone
                self._changed.notify_all()

        link.wait_until_started()
        stubs = case.model_dump(include={"stubs"})["stubs"] if case.stubs else {}
        opening = {"context": case.context, "session_id": session_id, "stubs": stubs, "setup": case.setup}
        return LocalConversation(self.config, self._world_limit_s, link, number, opening, release)

    def _ask(self, question: str, context: dict[str, Any]) -> Message:
        conversation = self.open(Case.model_construct(id="", context=context), "")
        try:
            return conversation.ask(question, Turn(input=""))
        finally:
            conversation.release()

    def profile(self, context: dict[str, Any]) -> AgentProfile:
        if self._profile is None and self.config.strands:
            try:
                self._profile = AgentProfile(**self._ask("profile", context))
            except AgentError, InfrastructureError:
                # The factory may need its environment. Any other fault will be reported in this case's trials.
                self._profile = super().profile(context)
                if chosen := self.config.model:
                    facts = {"model": chosen.model, "price": price_of(chosen), "hosted": not chosen.self_hosted}
                    self._profile = self._profile.model_copy(update=facts | {"on_provider": True})
        return self._profile or super().profile(context)

    def stubbable_tools(self, context: dict[str, Any]) -> set[str]:
        if self.config.strands:
            return {tool["name"] for tool in self.profile(context).tools}
        return set(self._ask("stubbable tools", context)["names"])

    def check_access(self, context: dict[str, Any]) -> None:
        try:
            self._ask("check access", context)
        except AgentError as error:
            raise InfrastructureError(f"Cannot use the agent's model: {error}") from None

    def close(self) -> None:
        with self._changed:
            self._close()
            self._changed.notify_all()
