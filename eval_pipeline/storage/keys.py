"""Where each kind of record is kept. These are part of the stored format, so none may change."""

from typing import Literal

EVALUATIONS = "evaluations"
LABELS, LABEL_SHEETS, CALIBRATION_SHEETS = "labels", "label-sheets", "calibration-sheets"
JUDGES, CALIBRATIONS = "judges", "calibrations"
INDEX, SNAPSHOTS, INVENTORY_VERSIONS = "index", "data-snapshots", "inventory/versions"
DRAFTS, DRAFT_REVIEWS = "drafts/cases", "drafts/reviews"
LEDGER, SPLITS = "rollout/ledger", "rollout/splits"
BATCHES, SCORED, MEASURED = "production/batches", "production/scored", "production/measured"
PUBLISHED, INCIDENTS, TEXT = "production/published", "production/incidents", "production/text"
CARRIED, NO_BATCH = "production/carried", "production/none"
TRAFFIC, REDACTION_KEY = "production/traffic.json", "production/redaction-key.json"

IncidentStep = Literal["alerted", "mined", "replayed"]


def record(folder: str, name: str) -> str:
    return f"{folder}/{name}.json"


def under(*parts: str) -> str:
    return "/".join(parts)


def run_plan(run: str) -> str:
    return record("runs", run)


def heartbeats(run: str) -> str:
    return under("heartbeats", run)


def state(digest: str) -> str:
    return record("states", digest)


def briefing(digest: str) -> str:
    return record("briefings", digest)


def agent_files(digest: str) -> str:
    return under("agent-files", digest)


def inventory(digest: str) -> str:
    return f"inventory/{digest}.parquet"


def draft_replays(draft: str) -> str:
    return under("drafts/replays", draft)


def shadow_pairs(rollout: int) -> str:
    return under("rollout/shadow", str(rollout))


def batch_traces(name: str) -> str:
    return under("production/traces", name)


def batch_scores(name: str) -> str:
    return under("production/scores", name)


def incidents_done(step: IncidentStep) -> str:
    return under("production", step)


def incident_done(step: IncidentStep, incident: str) -> str:
    return record(incidents_done(step), incident)
