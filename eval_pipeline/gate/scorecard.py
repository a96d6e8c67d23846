"""How each case of an evaluation went: all that a later one needs in order to be compared with it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import BaseModel

from eval_pipeline.grading.grade import Status
from eval_pipeline.storage.store import Record

Marks = str
"""A letter for each trial: p passed, f failed, e error or not run, n nothing applied."""


def marks_of(statuses: Iterable[Status]) -> Marks:
    return "".join(status[0] for status in statuses)


def decided(marks: Marks) -> Marks:
    return marks.replace("e", "").replace("n", "")


class CaseCard(BaseModel):
    digest: str
    trials: Marks
    binding: Marks
    """Without the judges' general opinions, which never veto."""
    layers: dict[str, Marks]
    """The planned trials as the judges had them, since people seldom label two evaluations alike."""
    known_failure: bool = False


class Scorecard(Record):
    evaluation: str
    settings: dict[str, str | None]
    """Digests of what, besides the agent, could explain a change."""
    checks: list[str]
    judged_layers: list[str]
    measures: dict[str, float]
    partial: bool
    cases: dict[str, CaseCard]


class Earlier(NamedTuple):
    scorecard: Scorecard
    paired: dict[str, CaseCard]
    """Its cases that counted then, and are the same now."""

    @classmethod
    def of(cls, scorecard: Scorecard, digests_now: Mapping[str, str]) -> Earlier:
        paired = {
            case_id: card
            for case_id, card in scorecard.cases.items()
            if digests_now.get(case_id, "").startswith(card.digest) and decided(card.trials) and not card.known_failure
        }
        return cls(scorecard, paired)
