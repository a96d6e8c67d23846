"""Makes cases of an incident's failing sessions, or of any one session."""

from contextlib import suppress
from itertools import islice

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.batches import Batch
from eval_pipeline.production.incidents import Incident, all_incidents
from eval_pipeline.production.lookup import find_session
from eval_pipeline.production.scores import SessionGrade, scores_between
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.production.session_cases import SessionCases
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Drafts
from eval_pipeline.suite.similarity import group_near_duplicates
from eval_pipeline.traces.sessions import Session

_MOST_SESSIONS = 2000
_MOST_CASES, _MOST_FETCHED = 25, 10
_BATCHES_BEFORE, _LATELY = 24, 50


class Mined(Record):
    case_ids: list[str]
    failing_sessions: int
    examples: list[str]


def mined_lately(store: Store) -> dict[str, Mined]:
    """By incident."""
    found = {
        each.id: store.find(keys.incident_done("mined", each.id), Mined) for each in all_incidents(store)[-_LATELY:]
    }
    return {incident: mined for incident, mined in found.items() if mined}


def _failures(workspace: Workspace, incident: Incident) -> dict[str, list[SessionGrade]]:
    """By session. Breaches and the incident's own examples are taken even where there are too many others."""
    marks: dict[str, dict[str, SessionGrade]] = {}
    for score in scores_between(workspace.store, incident.first_batch, incident.last_batch):
        if score.failed and (len(marks) < _MOST_SESSIONS or score.breached or score.session_id in incident.examples):
            marks[score.session_id] = {each.grader: each for each in score.failed} | marks.get(score.session_id, {})
    return {session_id: list(each.values()) for session_id, each in marks.items()}


def _has_words(session: Session) -> bool:
    return any(turn.input for turn in session.transcript.turns)


def _with_their_text(workspace: Workspace, incident: Incident) -> list[tuple[Session, list[SessionGrade]]]:
    store, wanted = workspace.store, _failures(workspace, incident)
    found: dict[str, Session] = {}
    for number in range(incident.last_batch, max(0, incident.first_batch - _BATCHES_BEFORE), -1):
        kept = store.numbered(keys.BATCHES, number, Batch).sessions(store) if len(found) < len(wanted) else ()
        found = {each.id: each for each in kept if each.id in wanted and _has_words(each)} | found
    # An online judge draws its own sample, and a breach can be seen before its turn has ended. Neither was kept whole.
    for session_id in islice(wanted.keys() - found.keys(), max(0, _MOST_FETCHED - len(found))):
        with suppress(InputError):
            found[session_id] = find_session(workspace, session_id, hours=24)
    return [(session, wanted[session_id]) for session_id, session in found.items() if _has_words(session)]


def mine(workspace: Workspace, incident: Incident) -> Mined:
    """Safe to repeat: a case that is already waiting, approved or rejected is not added again."""
    maker = SessionCases(workspace)
    failing = _with_their_text(workspace, incident) if incident.is_regression else []
    failing.sort(key=lambda pair: [(len(turn.input), turn.input) for turn in pair[0].transcript.turns])
    texts = [
        (digest(maker.expectation(marks)), " ".join(turn.input for turn in session.transcript.turns))
        for session, marks in failing
    ]
    cases = []
    for group in sorted(group_near_duplicates(texts), key=len, reverse=True)[:_MOST_CASES]:
        origin = {"incident": incident.id, "count": len(group), "sessions": [failing[at][0].id for at in group[:5]]}
        cases.append(case := maker.case(*failing[group[0]], origin))
        Drafts(workspace.store).add(case, "regressions")
    examples = [session.id for session, _ in failing[:5]]
    mined = Mined(case_ids=[case.id for case in cases], failing_sessions=len(failing), examples=examples)
    workspace.store.create(keys.incident_done("mined", incident.id), mined)
    return mined


def draft_from_session(workspace: Workspace, session_id: str, hours: float) -> Case:
    """A regression case if any grader, the judge or the app fails it. Otherwise one that expects the same again."""
    session, scorer = find_session(workspace, session_id, hours), Scorer(workspace)
    failed = [mark for mark in scorer.score(session, scorer.has_judge).marks if mark.status is Status.FAIL]
    if session.transcript.error and not failed:
        raise InputError(f"The session {session_id} is not whole: {session.transcript.error}.")
    case = SessionCases(workspace).case(session, failed, {"sessions": [session.id]})
    Drafts(workspace.store).add(case, "regressions" if failed else "generated")
    return case
