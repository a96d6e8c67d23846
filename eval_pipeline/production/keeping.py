"""Keeps the redacted text of the few sessions that need it."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.grading.grade import Status
from eval_pipeline.privacy.redaction import Redactor
from eval_pipeline.production.batches import Batch, KeptSession
from eval_pipeline.production.redaction import redacted
from eval_pipeline.production.scores import BREACH, SessionGrade
from eval_pipeline.production.session_states import SessionState
from eval_pipeline.production.turn_grading import Graded
from eval_pipeline.storage.store import Store
from eval_pipeline.transcript import Turn

# For each grader in each read. Redaction is slow, and more examples of one fault would tell nobody anything.
_MOST_FAILURES_KEPT, _MOST_BREACHES_KEPT = 100, 500


def _only(session: KeptSession, trace_ids: set[str]) -> KeptSession:
    pairs = [pair for pair in zip(session.trace_ids, session.transcript.turns, strict=True) if pair[0] in trace_ids]
    transcript = session.transcript.model_copy(update={"turns": [turn for _, turn in pairs]})
    return session.model_copy(update={"transcript": transcript, "trace_ids": [trace_id for trace_id, _ in pairs]})


def _joined(parts: Sequence[KeptSession]) -> KeptSession:
    """Where a trace is in several parts, the last has the most of it."""
    turns: dict[str, list[Turn]] = {}
    for part in parts:
        turns |= {trace_id: _only(part, {trace_id}).transcript.turns for trace_id in part.trace_ids}
    failure = next(filter(None, (part.transcript.failure for part in parts)), None)
    whole = {"turns": [turn for own in turns.values() for turn in own], "failure": failure, "error": None}
    return parts[-1].model_copy(
        update={
            "transcript": parts[-1].transcript.model_copy(update=whole),
            "trace_ids": [trace_id for trace_id, own in turns.items() for _ in own],
            "redacted": any(part.redacted for part in parts),
        }
    )


class Keeper:
    """A failing session is kept at once. One for a judge or for shadow is kept in parts until it closes."""

    def __init__(self, redactor: Redactor, store: Store, batch: Batch, keep: Callable[..., None]) -> None:
        self._redactor, self._store, self._batch, self._keep = redactor, store, batch, keep
        self.problem: str | None = None
        self._failures_kept: dict[str, int] = defaultdict(int)
        self._parts: dict[str, dict[str, list[KeptSession]]] = {}
        self._new_parts: dict[str, list[KeptSession]] = defaultdict(list)

    def _has_room_for(self, mark: SessionGrade) -> bool:
        self._failures_kept[mark.grader] += 1
        return self._failures_kept[mark.grader] <= (
            _MOST_BREACHES_KEPT if mark.metric == BREACH else _MOST_FAILURES_KEPT
        )

    def _redacted(self, graded: Graded) -> KeptSession | None:
        """Where that cannot be done no text is kept, but grading and its alarms go on."""
        try:
            return None if self.problem else redacted(self._redactor, graded.session, graded.marks)
        except InfrastructureError as error:
            self.problem = f"keeping any text, so no session is judged or mined. {error}"
            return None

    def take(self, state: SessionState, graded: Graded) -> list[SessionGrade]:
        """Returns the marks with reasons that are safe to store: redacted, or else left out."""
        known = {(each.grader, each.status) for each in state.marks if each.metric != BREACH}
        troubled = [each for each in graded.marks if each.status in (Status.FAIL, Status.ERROR)]
        fresh = [each for each in troubled if (each.grader, each.status) not in known and self._has_room_for(each)]
        wanted = (state.for_judge or state.for_shadow) and graded.changed and not state.counted
        kept = self._redacted(graded) if fresh or wanted else None
        if kept is None:
            state.for_judge &= not wanted
            state.for_shadow &= not wanted
            return [each.model_copy(update={"reason": ""}) if each.reason else each for each in graded.marks]
        kept.transcript.session_id = kept.transcript.case_id = state.session_id
        if any(each.status is Status.FAIL for each in fresh):
            self._keep(kept)
        if wanted:
            ended = {key for key, trace in state.traces.items() if trace.graded_turns}
            has_earlier = state.parts or self._new_parts[state.session_id]
            self._new_parts[state.session_id].append(_only(kept, graded.changed if has_earlier else ended))
        return kept.marks or []

    def _stored_parts(self, folder: str) -> dict[str, list[KeptSession]]:
        if folder not in self._parts:
            self._parts[folder] = defaultdict(list)
            for part in self._store.replay(f"{folder}/parts", KeptSession):
                self._parts[folder][part.id].append(part)
        return self._parts[folder]

    def close(self, state: SessionState) -> None:
        earlier = [part for folder in state.parts for part in self._stored_parts(folder)[state.session_id]]
        parts, state.parts = [*earlier, *self._new_parts.pop(state.session_id, [])], []
        if parts and not state.unreadable:
            by_code = [mark for mark in state.marks if mark.source == "code"]
            purpose = state.model_dump(include={"for_judge", "for_shadow", "ended_at"})
            self._keep(_joined(parts).model_copy(update=purpose | {"marks": by_code}))

    def carry(self, state: SessionState, keep_part: Callable[..., None]) -> None:
        if parts := self._new_parts.pop(state.session_id, None):
            keep_part(*parts)
            state.parts.append(str(self._batch.text))
