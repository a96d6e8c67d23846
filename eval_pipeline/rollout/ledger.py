"""The append-only record of every attempt, and the state that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from pydantic import Field

from eval_pipeline.common import clock
from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.common.people import current_user
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

Stage = Literal["pass_k_gate", "staging_validation", "shadow_comparison", "ab_test", "production_release"]
STAGES: tuple[Stage, ...] = get_args(Stage)
MOVES_TRAFFIC: tuple[Stage, ...] = ("ab_test", "production_release")
Event = Literal[
    "evaluated", "started", "began", "passed", "failed", "refused", "approved", "overridden", "aborted", "rolled back"
]


class Entry(Record):
    event: Event
    candidate: str
    stage: Stage | None = None
    detail: str = ""
    facts: dict[str, Any] = {}
    rollout: int | None = None
    """The position of the entry that started it."""
    at: float = Field(default_factory=clock.now)
    by: str = Field(default_factory=current_user)


@dataclass
class Rollout:
    id: int
    start: Entry
    entries: list[Entry] = field(default_factory=list)

    @property
    def candidate(self) -> str:
        return self.start.candidate

    def find(self, event: Event, stage: Stage | None) -> Entry | None:
        return next((each for each in self.entries if (each.event, each.stage) == (event, stage)), None)

    def is_past(self, stage: Stage) -> bool:
        return stage == "pass_k_gate" or bool(self.find("passed", stage) or self.find("overridden", stage))

    @property
    def stage(self) -> Stage | None:
        """The first that is not yet passed. None once the rollout is over."""
        return None if self.find("aborted", None) else next((each for each in STAGES if not self.is_past(each)), None)

    @property
    def paused_by(self) -> Entry | None:
        return self.find("failed", self.stage)

    def entry(self, event: Event, stage: Stage | None, detail: str = "", **facts: Any) -> Entry:
        return Entry(event=event, candidate=self.candidate, stage=stage, detail=detail, facts=facts, rollout=self.id)


class History:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.rollouts: dict[int, Rollout] = {}
        self.releases: list[Entry] = []
        """Those not rolled back, the live one last."""
        for position, entry in enumerate(entries, 1):
            if entry.event == "started":
                self.rollouts[position] = Rollout(position, entry)
            elif entry.event == "rolled back":
                self.releases = [each for each in self.releases if each.rollout != entry.rollout]
            elif entry.rollout:
                self.rollouts[entry.rollout].entries.append(entry)
                if (entry.event, entry.stage) == ("passed", "production_release"):
                    self.releases.append(entry)

    @property
    def active(self) -> Rollout | None:
        return next((each for each in self.rollouts.values() if each.stage), None)

    def require_active(self) -> Rollout:
        if rollout := self.active:
            return rollout
        raise ReleaseRefusedError("No rollout is under way. Begin one with `eval-pipeline rollout start`.")


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store

    def history(self) -> History:
        return History(self._store.all(keys.LEDGER, Entry))

    def append(self, entry: Entry) -> None:
        self._store.push(keys.LEDGER, entry)

    def append_if(self, decide: Callable[[History], Entry]) -> Entry:
        """Decide on the latest history, and again if someone else wrote first. `decide` raises to refuse."""
        while True:
            history = self.history()
            if self._store.create_numbered(keys.LEDGER, len(history.entries) + 1, entry := decide(history)):
                return entry


def current_release(store: Store) -> Evaluation | None:
    releases = Ledger(store).history().releases
    return Evaluation.open(store, releases[-1].facts["evaluation"]) if releases else None
