"""Has the gate pace a worker's model calls, so that all workers and the judges draw on one quota."""

import itertools
from concurrent.futures import Future
from typing import Any

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.connections import Models
from eval_pipeline.models.pacing import Outcome, Pacer
from eval_pipeline.trials.worker.channel import Channel

_NAMES_A_QUOTA = {"model", "provider", "base_url", "retry_for_s", "requests_per_second"}


class WorkerModels(Models):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel
        self._tickets = itertools.count()
        self._waiting: dict[int, Future[int]] = {}
        self._remote: dict[str, Pacer] = {}

    def pacer(self, config: ModelConfig) -> Pacer:
        quota = config.model_dump_json(include=_NAMES_A_QUOTA)
        return self._remote.get(quota) or self._remote.setdefault(quota, _RemotePacer(self, quota, config.retry_for_s))

    def tell(self, **news: Any) -> None:
        self._channel.send(event="quota", **news)

    def queue_for(self, **asked: Any) -> Future[int]:
        self._waiting[ticket := next(self._tickets)] = waiter = Future[int]()
        self.tell(ticket=ticket, **asked)
        return waiter

    def grant(self, ticket: int) -> None:
        if (waiter := self._waiting.pop(ticket)).set_running_or_notify_cancel():
            waiter.set_result(ticket)
        else:
            self.tell(ticket=ticket, outcome=Outcome())


class _RemotePacer(Pacer):
    def __init__(self, models: WorkerModels, quota: str, retry_for_s: float) -> None:
        super().__init__(retry_for_s)
        self._models, self._name = models, quota

    def limit(self, rate: float | None = None, slots: int | None = None) -> None:
        self._models.tell(quota=self._name, slots=slots)

    def reserve(self, tokens: int, place: tuple[float, ...]) -> Future[int]:
        return self._models.queue_for(quota=self._name, tokens=tokens, place=place)

    def finish(self, ticket: int, outcome: Outcome) -> None:
        self._note(outcome)
        self._models.tell(ticket=ticket, outcome=outcome)
