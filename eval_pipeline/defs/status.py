"""Keeps the UI true to the store, whoever changed it: a job, the command line or another machine."""

import json
from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_pipeline.common.digests import digest
from eval_pipeline.defs.resources import WorkspaceParam
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production.mining import mined_lately
from eval_pipeline.reporting import markdown, status
from eval_pipeline.rollout.ledger import History, Ledger
from eval_pipeline.storage import keys
from eval_pipeline.suite.drafts import Drafts

_RELEASE = dg.AssetKey("production_release")
_MOST_ENTRIES = 10
_WATCHED = (keys.LEDGER, keys.DRAFTS, keys.DRAFT_REVIEWS, keys.incidents_done("replayed"))


def _overview(workspace: Workspace, history: History) -> dict[str, Any]:
    texts = {
        "candidates": markdown.table(status.candidates_grid(workspace.store, history)),
        "overrides": markdown.table(status.ledger_grid(status.overrides(history)[-_MOST_ENTRIES:])),
        "ledger": markdown.table(status.ledger_grid(history.entries[-_MOST_ENTRIES:])),
        "drafts waiting": markdown.bullets(each.id for each in Drafts(workspace.store).pending()),
    }
    under_way = status.under_way_line(workspace, history) if workspace.config.rollout else None
    lines = {"live": status.live_line(history), "on its way": under_way or "nothing"}
    return lines | {name: dg.MetadataValue.md(text) for name, text in texts.items() if text}


@dg.asset(group_name="rollout")
def release_status(eval_workspace: WorkspaceParam) -> dg.MaterializeResult[Any]:
    """What is live, what is on its way, and how quality, cost and latency have moved across candidates."""
    return dg.MaterializeResult(metadata=_overview(eval_workspace, Ledger(eval_workspace.store).history()))


def _release_events(history: History) -> Iterator[Any]:
    """The live one last, since the asset's own page shows its latest event."""
    for candidate, state in sorted(status.release_states(history).items(), key=lambda each: each[1] == "live"):
        metadata = {"status": f"{candidate} is {state}", "live": status.live_line(history)}
        yield dg.AssetMaterialization(_RELEASE, partition=candidate, metadata=metadata)


def _news(workspace: Workspace, history: History) -> Iterator[tuple[str, list[Any]]]:
    """Events, under a digest of what they show."""
    yield digest(list(status.release_states(history).items())), list(_release_events(history))
    for each in status.overrides(history):
        words = f"overridden by {each.by}: {each.detail.removeprefix('override: ')}"
        event = dg.AssetObservation(each.stage or "pass_k_gate", partition=each.candidate, metadata={"status": words})
        yield digest(each), [event]
    for incident, mined in mined_lately(workspace.store).items():
        text = status.drafts_markdown(workspace.store, mined.case_ids)
        metadata: dict[str, Any] = {"failing sessions": mined.failing_sessions, "cases": dg.MetadataValue.md(text)}
        yield (
            digest(incident, text),
            [dg.AssetMaterialization("regression_cases", partition=incident, metadata=metadata)],
        )


@dg.sensor(minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
def status_sensor(context: dg.SensorEvaluationContext, eval_workspace: WorkspaceParam) -> dg.SensorResult:
    """Shows rollbacks, overrides and reviewed drafts. It starts no run, and so costs nothing."""
    store, shown = eval_workspace.store, json.loads(context.cursor or "{}")
    if (counts := [len(store.children(each)) for each in _WATCHED]) == shown.get("counts"):
        return dg.SensorResult(skip_reason="Nothing has changed.")
    history = Ledger(store).history()
    news = {name[:12]: events for name, events in _news(eval_workspace, history)}
    events = [event for name in news if name not in shown.get("news", ()) for event in news[name]]
    overview = dg.AssetMaterialization(release_status.key, metadata=_overview(eval_workspace, history))
    return dg.SensorResult(asset_events=[*events, overview], cursor=json.dumps({"counts": counts, "news": list(news)}))
