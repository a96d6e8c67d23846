"""Where releases, candidates and drafts stand now."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice

from eval_pipeline.config.layers import LAYER_NAMES
from eval_pipeline.evaluation.stored import newest_whole_evaluation
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline.reporting import markdown
from eval_pipeline.reporting.checks import cost_per_trial
from eval_pipeline.reporting.figures import percent
from eval_pipeline.reporting.text import Grid
from eval_pipeline.rollout.ledger import Entry, History
from eval_pipeline.rollout.stages import awaits_approval
from eval_pipeline.storage.store import Store
from eval_pipeline.suite.drafts import Drafts

_MOST_CANDIDATES = 10


def live_line(history: History) -> str:
    return history.releases[-1].candidate if history.releases else "no release yet"


def under_way_line(workspace: Workspace, history: History) -> str | None:
    if (rollout := history.active) is None:
        return None
    state = "paused" if rollout.paused_by else "needs approval" if awaits_approval(workspace, rollout) else "waiting"
    return f"{rollout.candidate} at {rollout.stage} ({state})"


def ledger_grid(entries: list[Entry]) -> Grid:
    rows = [
        [
            f"{datetime.fromtimestamp(each.at, UTC):%Y-%m-%d %H:%M}",
            *(each.by, each.candidate, each.stage or "", each.event, each.detail),
        ]
        for each in entries
    ]
    return Grid(["When (UTC)", "By", "Candidate", "Stage", "Event", "Detail"], rows)


def overrides(history: History) -> list[Entry]:
    return [each for each in history.entries if each.event == "overridden" or (each.event == "started" and each.detail)]


def release_states(history: History) -> dict[str, str]:
    """Of each candidate that has ever been live."""
    states = {each.candidate: f"rolled back. {each.detail}" for each in history.entries if each.event == "rolled back"}
    states |= {each.candidate: "replaced by a later release" for each in history.releases}
    return states | {each.candidate: "live" for each in history.releases[-1:]}


def _candidate_rows(store: Store, history: History) -> Iterator[list[str]]:
    states = release_states(history)
    for candidate in dict.fromkeys(each.candidate for each in reversed(history.entries) if each.event == "evaluated"):
        evaluation = newest_whole_evaluation(store, candidate)
        if evaluation and (verdict := evaluation.verdict()):
            layers = [verdict.layers.get(name) for name in LAYER_NAMES]
            cost, latency = cost_per_trial(verdict), verdict.latency_p50_s
            yield [
                candidate,
                ", ".join(filter(None, [verdict.verdict, states.get(candidate, "").partition(".")[0]])),
                *(percent(layer.held_pass_k.get(verdict.k) if layer else None) for layer in layers),
                *("-" if figure is None else f"{figure:.3g}" for figure in (latency, cost)),
            ]


def candidates_grid(store: Store, history: History) -> Grid:
    """The newest first, each by its latest whole run."""
    columns = ["Candidate", "Verdict", *(f"{name} pass^k" for name in LAYER_NAMES), "P50 (s)", "USD a trial"]
    return Grid(columns, list(islice(_candidate_rows(store, history), _MOST_CANDIDATES)))


def drafts_markdown(store: Store, ids: list[str]) -> str:
    drafts = Drafts(store)
    return "\n\n".join(
        f"{markdown.literal(each)}: **{drafts.status(each)}**, {drafts.replay_summary(each)}\n\n"
        + markdown.block(dump_yaml(drafts.get(each).case))
        for each in ids
    )
