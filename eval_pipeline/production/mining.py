"""Makes cases of an incident's failing sessions."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.digests import digest
from eval_pipeline.errors import shorten
from eval_pipeline.production.agentcore_judges import BUILT_INS
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.intake import BATCHES, Batch
from eval_pipeline.production.scores import Mark, scores_between
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Drafts
from eval_pipeline.suite.similarity import group_near_duplicates
from eval_pipeline.traces.sessions import Session

_MOST_SESSIONS = 2000
_MOST_CASES = 25
# An online judge's result comes this many reads after its session, at most.
_BATCHES_BEFORE = 24


class Mined(Record):
    case_ids: list[str]
    failing_sessions: int
    examples: list[str]


def _failing(store: Store, incident: Incident) -> Iterator[tuple[Session, list[Mark]]]:
    scores = (score for score in scores_between(store, incident.first_batch, incident.last_batch) if score.failed)
    wanted: dict[str, list[Mark]] = {}
    for score in islice(scores, _MOST_SESSIONS):
        wanted.setdefault(score.session_id, []).extend(score.failed)
    for number in range(incident.last_batch, max(0, incident.first_batch - _BATCHES_BEFORE), -1):
        for session in store.numbered(BATCHES, number, Batch).sessions(store) if wanted else ():
            if (marks := wanted.pop(session.id, None)) and any(turn.input for turn in session.transcript.turns):
                yield session, marks


def _expectation(marks: list[Mark], config: ProductionConfig) -> dict[str, list[str]]:
    """The checks that failed. Nothing that the agent did or said is copied, since that is what was wrong."""
    graders, assertions = set(), set()
    for mark in marks:
        if custom := config.custom_evaluators.get(mark.grader):
            assertions.add(custom.instructions)
        elif mark.source == "judge" and config.judged_by != "local":
            graders.add(BUILT_INS.get(mark.grader, ("", "output"))[1])
        else:
            graders.add(mark.grader)
    return {"graders": sorted(graders), "assertions": sorted(assertions)}


def _case(group: list[tuple[Session, list[Mark]]], incident: Incident, config: ProductionConfig) -> Case:
    session, marks = group[0]
    inputs, expect = [turn.input for turn in session.transcript.turns], _expectation(marks, config)
    said: dict[str, Any] = {"input": inputs[0]} if len(inputs) == 1 else {"turns": [{"input": text} for text in inputs]}
    provenance = {
        "incident": incident.id,
        "seen": f"{datetime.fromtimestamp(session.ended_at, UTC):%Y-%m-%d}",
        "count": len(group),
        "sessions": [each.id for each, _ in group[:5]],
        "failed": [shorten(f"{mark.grader}: {mark.reason}") for mark in marks[:5]],
        **({"labelled_by": "model"} if any(mark.source == "judge" for mark in marks) else {}),
    }
    return Case.model_validate(
        {
            "id": f"regression-{digest(inputs, expect)[:10]}",
            "category": "regression",
            "context": config.context | session.context,
            **said,
            "expect": expect,
            "provenance": provenance,
        }
    )


def mine(config: ProductionConfig, store: Store, incident: Incident) -> Mined:
    """Safe to repeat: a case that is already waiting, approved or rejected is not added again."""
    failing = list(_failing(store, incident))
    failing.sort(key=lambda pair: [(len(turn.input), turn.input) for turn in pair[0].transcript.turns])
    texts = [
        (digest(_expectation(marks, config)), " ".join(turn.input for turn in session.transcript.turns))
        for session, marks in failing
    ]
    groups = sorted(group_near_duplicates(texts), key=len, reverse=True)[:_MOST_CASES]
    cases = [_case([failing[at] for at in group], incident, config) for group in groups]
    for case in cases:
        Drafts(store).add(case, "regressions")
    examples = [session.id for session, _ in failing[:5]]
    mined = Mined(case_ids=[case.id for case in cases], failing_sessions=len(failing), examples=examples)
    store.create(f"production/mined/{incident.id}.json", mined)
    return mined
