"""Finds one session, to show it or to make a case of it."""

from collections.abc import Iterable

from eval_pipeline.common import clock
from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.privacy.redaction import Redactor
from eval_pipeline.production.batches import KeptSession, batches_since
from eval_pipeline.production.redaction import redacted, redactor_for
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.production.sources import TraceSource
from eval_pipeline.traces.sessions import Session, group_by_session, rebuild
from eval_pipeline.traces.trace_records import TraceRecord


def _in_the_source(workspace: Workspace, redactor: Redactor, session_id: str, hours: float) -> Session | None:
    config, source, now = workspace.project.production(), TraceSource(workspace.project, {}), clock.now()
    start = now - hours * 3600
    records: Iterable[TraceRecord] = (
        [] if source.files else source.logs.of_session(session_id, start, now, [config.outcome.attribute])
    )
    # An id that was replaced by a token cannot be searched for.
    for found, group in group_by_session(records or source.new_records(start, now)):
        if session_id in (found, redactor.identifier(found)):
            return rebuild(found, group, config.price, settled=True)
    return None


def find_session(workspace: Workspace, session_id: str, hours: float) -> KeptSession:
    """Graded by code and then redacted. `session_id` may be its own, or the token that stands for it."""
    store, redactor, scorer = workspace.store, redactor_for(workspace.project, workspace.store), Scorer(workspace)
    if (session := _in_the_source(workspace, redactor, session_id, hours)) and session.transcript.turns:
        return redacted(redactor, session, [*scorer.score(session, False).marks, *scorer.app_marks(session)])
    names = (session_id, redactor.identifier(session_id))
    for batch in batches_since(store, clock.now() - max(hours * 3600, scorer.config.keep_days * 86_400)):
        if kept := [each for each in batch.sessions(store) if each.id in names]:
            return kept[-1]
    where = (
        "in the trace files" if scorer.config.files else f"in the last {hours:g} hours. Widen the search with --hours"
    )
    raise InputError(f"There is no session {session_id!r} {where}.")
