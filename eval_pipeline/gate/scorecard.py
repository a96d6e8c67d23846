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
    inputs: str
    """A digest without the expectations."""
    trials: Marks
    binding: Marks
    """Without the judges' general opinions, which never veto."""
    layers: dict[str, Marks]
    """The planned trials as the judges had them, since people seldom label two evaluations alike."""
    known_failure: bool = False
    vetoed: bool = False
    """By a breach, or as a safety or regression case."""


class Scorecard(Record):
    evaluation: str
    settings: dict[str, str | None]
    """Digests of what, besides the agent, could explain a change."""
    checks: list[str]
    judged_layers: list[str]
    measures: dict[str, float]
    partial: bool
    unfinished: bool = False
    agent: str = ""
    cases: dict[str, CaseCard]


class Fingerprint(NamedTuple):
    digest: str
    inputs: str


class Earlier(NamedTuple):
    scorecard: Scorecard
    paired: dict[str, CaseCard]
    """Its cases that counted then, and can be compared now."""
    edited: frozenset[str]
    """Those of them that expect something else now."""

    @classmethod
    def of(cls, scorecard: Scorecard, now: Mapping[str, Fingerprint], agent: str | None = None) -> Earlier:
        """Given another agent than its own, a case whose expectations were edited is paired too.

        An edit must not hide what the agent's change did. But a case that never passed was probably just wrong.
        """
        counted = {
            case_id: card
            for case_id, card in scorecard.cases.items()
            if case_id in now and decided(card.trials) and not card.known_failure
        }
        same = {case_id for case_id, card in counted.items() if card.digest == now[case_id].digest}
        edited = frozenset(
            case_id
            for case_id, card in (counted.items() if agent not in (None, scorecard.agent) else ())
            if case_id not in same and card.inputs == now[case_id].inputs and "p" in card.binding
        )
        return cls(scorecard, {each: card for each, card in counted.items() if each in same or each in edited}, edited)
