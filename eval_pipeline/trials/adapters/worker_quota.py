"""The gate's side of a worker's model calls: it holds their places in the queue, and frees them if the worker ends."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import cache

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.connections import Models
from eval_pipeline.models.pacing import Outcome, Pacer
from eval_pipeline.trials.worker.channel import Message

_config_of = cache(ModelConfig.model_validate_json)


class WorkerQuota:
    def __init__(self, models: Models, grant: Callable[[int], None]) -> None:
        self._models, self._grant = models, grant
        self._held: dict[int, tuple[Pacer, Future[int]]] = {}

    def _finish(self, ticket: int, outcome: Outcome) -> None:
        if held := self._held.pop(ticket, None):
            pacer, waiter = held
            if not waiter.cancel():
                pacer.finish(waiter.result(), outcome)

    def hear(self, message: Message) -> None:
        if "outcome" in message:
            return self._finish(message["ticket"], Outcome(*message["outcome"]))
        pacer = self._models.pacer(_config_of(message["quota"]))
        if "slots" in message:
            return pacer.limit(slots=message["slots"])
        waiter = pacer.reserve(message["tokens"], tuple(message["place"]))
        self._held[message["ticket"]] = pacer, waiter
        waiter.add_done_callback(lambda _: self._grant(message["ticket"]))

    def free_all(self) -> None:
        for ticket in list(self._held):
            self._finish(ticket, Outcome())
