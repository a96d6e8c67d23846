"""Regressions that have been noticed, and telling people about them."""

import re

from eval_pipeline.common.aws import aws_client, calling_aws
from eval_pipeline.common.errors import shorten
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

# These are about the watching, and say nothing against the agent.
BLIND_SPOTS = ("silence", "judge_errors", "unreadable")


class Incident(Record):
    id: str
    opened_at: float
    signals: list[str]
    first_batch: int
    last_batch: int
    examples: list[str] = []
    alarm: str | None = None
    repeats: bool = False
    """An alarm about something that an earlier incident already covers."""

    @property
    def is_regression(self) -> bool:
        return any(signal not in BLIND_SPOTS for signal in self.signals)


def open_incident(store: Store, incident: Incident) -> None:
    """Ids follow from their cause, so opening one again changes nothing."""
    store.create(keys.record(keys.INCIDENTS, incident.id), incident)


def load_incident(store: Store, incident_id: str) -> Incident:
    return store.get(keys.record(keys.INCIDENTS, incident_id), Incident)


def all_incidents(store: Store) -> list[Incident]:
    found = (store.get(keys.under(keys.INCIDENTS, name), Incident) for name in store.children(keys.INCIDENTS))
    return sorted((each for each in found if not each.repeats), key=lambda each: each.opened_at)


def incidents_lacking(store: Store, step: keys.IncidentStep) -> list[Incident]:
    done = set(store.children(keys.incidents_done(step)))
    waiting = [
        store.get(keys.under(keys.INCIDENTS, name), Incident)
        for name in store.children(keys.INCIDENTS)
        if name not in done
    ]
    return [incident for incident in waiting if not incident.repeats]


def mark_done(store: Store, step: keys.IncidentStep, incident: Incident) -> None:
    store.create(keys.incident_done(step, incident.id), Record())


def _one_line(text: str, width: int) -> str:
    return shorten(re.sub(r"[^ -~]", "?", text), width)


def send_alert(config: ProductionConfig, store: Store, incident: Incident) -> None:
    if store.find(keys.incident_done("alerted", incident.id), Record):
        return
    if topic := config.sns_topic_arn:
        what = ", ".join(incident.signals)
        lines = [
            f"Incident {incident.id}: {what}." + (f" Raised by the alarm {incident.alarm}." if incident.alarm else ""),
            *(f"Example session: {_one_line(session, 256)}" for session in incident.examples),
            *(["Read one with `eval-pipeline monitor --session ID`."] if incident.examples else []),
        ]
        once = {"MessageGroupId": "alerts", "MessageDeduplicationId": incident.id} if topic.endswith(".fifo") else {}
        with calling_aws("send the alert"):
            aws_client("sns", topic.split(":")[3]).publish(
                TopicArn=topic, Subject=_one_line(f"eval-pipeline: {what}", 99), Message="\n".join(lines), **once
            )
    mark_done(store, "alerted", incident)
