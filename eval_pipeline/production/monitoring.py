"""Turns scored batches into metrics and incidents, and CloudWatch alarms into incidents too."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator

from eval_pipeline.common import clock
from eval_pipeline.common.aws import aws_client, calling_aws
from eval_pipeline.common.digests import digest
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.production.alarm_state import AlarmState
from eval_pipeline.production.batches import Batch, batches_since
from eval_pipeline.production.incidents import Incident, incidents_lacking, open_incident, send_alert
from eval_pipeline.production.metrics import Histograms, Reading, bar_for
from eval_pipeline.production.scores import SessionScore, scores_between
from eval_pipeline.production.silence import Traffic, slot_of
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

_ALARM_LOOK_BACK_S = 3600
_SORTED_SCORES = 5000
# CloudWatch refuses points older than two weeks, which would stop a backlog for good.
_OLDEST_POINT_S = 13 * 86_400


class Measured(Record):
    number: int
    readings: list[Reading]
    watch: AlarmState

    def is_past_alert(self, metric: str, config: ProductionConfig) -> bool:
        own = (each for each in self.readings if each.metric == metric)
        return any(
            each.standing(bar_for(metric, config.metrics, self.watch.cost_baseline)) == "past alert" for each in own
        )


def _histograms(store: Store, number: int) -> Histograms:
    histograms = Histograms()
    for score in scores_between(store, number, number):
        histograms.add(score)
    return histograms


def _roughly_in_order(scores: Iterable[SessionScore]) -> Iterator[SessionScore]:
    """The newest come last and in order, so that the end of a backlog is not diluted by all that went before."""
    newest: list[tuple[float, int, SessionScore]] = []
    for number, score in enumerate(scores):
        heapq.heappush(newest, (score.ended_at, number, score))
        if len(newest) > _SORTED_SCORES:
            yield heapq.heappop(newest)[2]
    yield from (score for _, _, score in sorted(newest))


def _measure(config: ProductionConfig, store: Store, number: int, watch: AlarmState | None) -> Measured:
    at = store.numbered(keys.BATCHES, number, Batch).read_until
    watch = watch or AlarmState(last_session_at=at, last_judgment_at=at)
    watch.let_time_pass(at - store.numbered(keys.BATCHES, max(1, number - 1), Batch).read_until)
    raised: dict[str, tuple[int, list[str]]] = {}
    histograms, began = Histograms(), Counter[int]()
    for score in _roughly_in_order(scores_between(store, number, number)):
        histograms.add(score)
        for name in watch.observe(score, config, number, at):
            raised[name] = (watch.signals[name].since_batch, watch.signals[name].examples)
        # Sessions that cannot be read are still traffic, and have an alarm of their own.
        if score.new_turns or (score.state and (score.unreadable or not score.sums_up)):
            watch.last_session_at = at
            began[slot_of(score.ended_at)] += not score.continues
    traffic = Traffic.after(store, number, +began, at)
    raised |= {name: (number, []) for name in watch.observe_gaps(traffic, config, number, at)}
    if raised:
        incident = Incident(
            id=f"batch-{number:06d}",
            opened_at=at,
            signals=list(raised),
            first_batch=min(first for first, _ in raised.values()),
            last_batch=number,
            examples=list(dict.fromkeys(each for _, examples in raised.values() for each in examples))[:10],
        )
        open_incident(store, incident)
    return Measured(number=number, readings=histograms.readings(), watch=watch)


def _publish(config: ProductionConfig, store: Store) -> None:
    for number in range(store.count(keys.PUBLISHED) + 1, store.count(keys.MEASURED) + 1):
        batch = store.numbered(keys.BATCHES, number, Batch)
        if clock.now() - batch.read_until < _OLDEST_POINT_S:
            _histograms(store, number).publish(config, batch.closed, batch.read_until)
        store.create_numbered(keys.PUBLISHED, number, Record())


def _send_alerts(config: ProductionConfig, store: Store) -> None:
    for incident in incidents_lacking(store, "alerted"):
        if not incident.alarm:
            send_alert(config, store, incident)


def measure_new_batches(config: ProductionConfig, store: Store) -> Measured | None:
    """Returns the newest. The test's state is stored with each batch, so none is counted twice or skipped."""
    last = store.latest(keys.MEASURED, Measured)
    for number in range(last.number + 1 if last else 1, store.count(keys.SCORED) + 1):
        last = _measure(config, store, number, last.watch if last else None)
        if not store.create_numbered(keys.MEASURED, number, last):
            break
    # Last, and each with its own cursor, so that an outage of either hides no regression.
    try:
        _send_alerts(config, store)
    finally:
        if config.published_under:
            _publish(config, store)
    return last


def alarm_prefix(config: ProductionConfig) -> str:
    return f"{config.published_under}/"


def poll_alarms(config: ProductionConfig, store: Store) -> None:
    if not config.published_under:
        return
    with calling_aws("read the CloudWatch alarms"):
        pages = aws_client("cloudwatch", config.aws_region).get_paginator("describe_alarms")
        alarms = list(pages.paginate(AlarmNamePrefix=alarm_prefix(config)).search("MetricAlarms"))
    for alarm in (each for each in alarms if each["StateValue"] == "ALARM"):
        since = (alarm.get("StateTransitionedTimestamp") or alarm["StateUpdatedTimestamp"]).timestamp()
        signal, measured = alarm["AlarmName"].removeprefix(alarm_prefix(config)), store.latest(keys.MEASURED, Measured)
        last = store.count(keys.SCORED)
        incident = Incident(
            id=f"alarm-{digest(alarm['AlarmName'], since)[:12]}",
            opened_at=since,
            signals=[signal],
            first_batch=min((batch.number for batch in batches_since(store, since - _ALARM_LOOK_BACK_S)), default=last),
            last_batch=last,
            alarm=alarm["AlarmName"],
            repeats=measured is not None and measured.watch.is_alarmed(signal.split("/")[0]),
        )
        open_incident(store, incident)
