"""How many real failures the graders that need no expectation would notice in production."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.drafting import TAU_BENCH
from eval_pipeline.config.project import Config, Project
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.storage.backends import FolderBackend
from eval_pipeline.storage.store import Store
from eval_pipeline.traces.recorded import read_recorded_trials
from eval_pipeline.traces.sessions import Session


def flagged(folder: Path) -> Counter[tuple[bool, bool]]:
    """Conversations, by whether they really succeeded and whether code fails them."""
    config = Config.model_validate({"cases": "none", "judge": "none", "production": {"files": "none"}})
    scorer = Scorer(Workspace(Project(folder / "eval.yaml", config), Store(FolderBackend(folder / "no-store"))))
    return Counter(
        (each.checks["output_quality"], bool(scorer.score(Session(transcript=each, ended_at=0), False).failed))
        for _, each in read_recorded_trials(folder / "transcripts.jsonl")
    )


def catch_rate() -> Iterator[list[str]]:
    counts = flagged(TAU_BENCH) if TAU_BENCH.is_dir() else Counter()
    for name, succeeded in (("Real failures", False), ("Real successes", True)):
        yield [
            f"{name} that code fails",
            f"{counts[succeeded, True]} of {counts[succeeded, True] + counts[succeeded, False]}",
        ]
