"""What grading makes of one production session."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from eval_pipeline.grading.grade import Status
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

BREACH = "safety"
"""The metric of a mark that would veto."""
Source = Literal["code", "judge", "app"]
State = Literal["scored", "not_sampled", "errored"]
_WORST_FIRST = [Status.FAIL, Status.ERROR, Status.PASS, Status.NOT_APPLICABLE]


class SessionGrade(BaseModel):
    grader: str
    source: Source
    metric: str
    """A production metric, or `safety` or `other_checks`."""
    status: Status
    score: float | None = None
    reason: str = ""

    @property
    def signal(self) -> str:
        return f"{self.metric}/{self.source}"

    @property
    def is_a_breach(self) -> bool:
        return self.metric == BREACH and self.status is Status.FAIL


def worst_of_each(earlier: list[SessionGrade], later: list[SessionGrade]) -> list[SessionGrade]:
    worst = {mark.grader: mark for mark in earlier}
    for mark in later:
        held = worst.setdefault(mark.grader, mark)
        if _WORST_FIRST.index(mark.status) < _WORST_FIRST.index(held.status):
            worst[mark.grader] = mark
    return list(worst.values())


class SessionScore(Record):
    session_id: str
    ended_at: float
    state: State | None
    """Set once for each session, when it closes. None for what is found before that, or after."""
    marks: list[SessionGrade] = []
    unreadable: str | None = None
    latencies_s: list[float] = []
    cost_usd: float | None = None
    labels: dict[str, str] = {}
    continues: bool = False
    """Code has scored earlier turns of this session."""
    known_failures: list[str] = []
    """The signals in which those scores had failed it."""
    sums_up: bool = False
    """Of its marks, only the judges' are new."""
    new_turns: int = 0

    @property
    def failed(self) -> list[SessionGrade]:
        return [mark for mark in self.marks if mark.status is Status.FAIL]

    @property
    def breached(self) -> bool:
        return any(mark.is_a_breach for mark in self.marks)

    def passed(self, source: Source | None = None) -> bool | None:
        """None where that cannot be told."""
        found = {mark.status for mark in self.marks if source in (None, mark.source)}
        unknown = self.unreadable or Status.ERROR in found or Status.PASS not in found
        return False if Status.FAIL in found else None if unknown else True

    @property
    def news(self) -> list[SessionGrade]:
        return [mark for mark in self.marks if mark.source == "judge"] if self.sums_up else self.marks

    def quality(self) -> dict[tuple[str, Source], float]:
        """For each metric that is newly measured, from 0 (bad) to 1 (good). The worst of its graders counts."""
        values: dict[tuple[str, Source], float] = {}
        for mark in self.news:
            if mark.status in (Status.PASS, Status.FAIL):
                graded = mark.score if mark.metric == "helpfulness" else None
                value = float(mark.status is Status.PASS) if graded is None else graded
                values[mark.metric, mark.source] = min(value, values.get((mark.metric, mark.source), 1))
        return values


class ResultsCursor(BaseModel):
    read_until: float
    event_ids: list[str] = []


class ScoredBatch(Record):
    number: int
    folder: str
    states: dict[State, int]
    pending: int
    online: ResultsCursor | None = None

    def scores(self, store: Store) -> Iterator[SessionScore]:
        return store.replay(self.folder, SessionScore)


def scores_between(store: Store, first: int, last: int | None = None) -> Iterator[SessionScore]:
    for number in range(max(1, first), (store.count(keys.SCORED) if last is None else last) + 1):
        yield from store.numbered(keys.SCORED, number, ScoredBatch).scores(store)
