"""Has the gate pace a worker's model calls, so that all workers and the judges draw on one quota."""

import itertools
from concurrent.futures import Future
from typing import Any

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.pacing import Pacer
from eval_pipeline.models.providers import Models
from eval_pipeline.trials.worker.channel import Channel

_NAMES_A_QUOTA = {"model", "provider", "base_url", "retry_for_s", "requests_per_second"}


class WorkerModels(Models):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self._channel = channel
        self._tickets = itertools.count()
        self._waiting: dict[int, Future[None]] = {}
        self._remote: dict[str, Pacer] = {}

    def pacer(self, config: ModelConfig) -> Pacer:
        quota = config.model_dump_json(include=_NAMES_A_QUOTA)
        return self._remote.setdefault(quota, _RemotePacer(self, quota, config.retry_for_s))

    def tell(self, quota: str, **news: Any) -> None:
        self._channel.send(event="quota", quota=quota, **news)

    def queue_for(self, quota: str) -> Future[None]:
        self._waiting[ticket := next(self._tickets)] = waiter = Future[None]()
        self.tell(quota, ticket=ticket)
        return waiter

    def grant(self, ticket: int) -> None:
        if (waiter := self._waiting.pop(ticket)).set_running_or_notify_cancel():
            waiter.set_result(None)


class _RemotePacer(Pacer):
    def __init__(self, models: WorkerModels, quota: str, retry_for_s: float) -> None:
        super().__init__(retry_for_s)
        self._models, self._quota = models, quota

    def reserve(self) -> Future[None]:
        return self._models.queue_for(self._quota)

    def refused(self, sent_at: float, throttled: bool) -> None:
        super().refused(sent_at, throttled=False)
        self._models.tell(self._quota, refused=[sent_at, throttled])

    def answered(self) -> None:
        if self._refused_since is not None:
            self._models.tell(self._quota)
        super().answered()
