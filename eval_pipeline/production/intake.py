"""Reads new telemetry, grades each turn as it ends, and closes each session exactly once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, islice

from eval_pipeline.common import clock
from eval_pipeline.common.garbage_collection import collecting_rarely
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.production.batches import Batch, delete_text_before, next_batch
from eval_pipeline.production.keeping import Keeper
from eval_pipeline.production.redaction import redactor_for, safe_labels
from eval_pipeline.production.scores import SessionScore
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.production.session_scores import closing_score, score_so_far
from eval_pipeline.production.session_states import ClosedSessions, SessionState
from eval_pipeline.production.sources import TraceSource
from eval_pipeline.production.turn_grading import TurnGrader, distinct_by_trace
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record
from eval_pipeline.traces.following import FileProgress
from eval_pipeline.traces.sessions import group_by_session
from eval_pipeline.traces.trace_records import TraceRecord

_FIRST_LOOK_BACK_S = 3600
_MOST_PROBLEMS = 20
_SESSIONS_AT_ONCE = 1000
_MOST_SHADOWED_A_READ = 300


class FilesRead(Record):
    files: dict[str, FileProgress]


@dataclass
class _Arrival:
    raw_id: str
    state: SessionState
    records: list[TraceRecord] = field(default_factory=list)


class _Read:
    def __init__(self, workspace: Workspace, last: Batch, batch: Batch, shadowing: bool, stack: ExitStack) -> None:
        self._store, self._config, self._batch = workspace.store, workspace.project.production(), batch
        self._now, self._shadow_places = batch.read_until, _MOST_SHADOWED_A_READ * shadowing
        self._redactor, self._scorer = redactor_for(workspace.project, self._store), Scorer(workspace)
        self._grader, self._closed = TurnGrader(self._scorer, self._now), ClosedSessions(self._store, last)
        files = self._store.find(f"{last.carried}/files.json", FilesRead)
        self.source = TraceSource(workspace.project, files.files if files else last.files)
        self._open = {each.session_id: each for each in self._store.replay(f"{last.carried}/open", SessionState)}
        self._by_key = {key: state for state in self._open.values() for key in state.keys}

        def journal(key: str) -> Callable[..., None]:
            return stack.enter_context(self._store.buffered(key))

        self._keeper = Keeper(self._redactor, self._store, batch, journal(f"{batch.text}/sessions"))
        self._keep_part, self._keep_open = journal(f"{batch.text}/parts"), journal(f"{batch.carried}/open")
        self._keep_score, self._keep_closed = journal(f"{batch.folder}/graded"), journal(f"{batch.folder}/closed")

    def _state_of(self, session_id: str, trace_ids: Iterable[str]) -> SessionState:
        """A span may come before the one that names its session, or long after it."""
        by_trace_id = {id(state): state for key in trace_ids if (state := self._by_key.get(key))}.values()
        state = self._by_key.get(session_id)
        nameless = [each for each in by_trace_id if each.is_nameless]
        if state is None and session_id in trace_ids:
            state = next(iter(by_trace_id), None)
        state = state or SessionState(session_id=session_id, ended_at=0)
        for other in (each for each in nameless if each is not state):
            self._open.pop(other.session_id, None)
            state.absorb(other)
        return state

    def _arrivals(self, groups: list[tuple[str, list[TraceRecord]]]) -> list[_Arrival]:
        named = [(self._redactor.identifier(raw_id), raw_id, records) for raw_id, records in groups]
        keys = {key for name, _, records in named for key in (name, *(record.trace_id for record in records))}
        for key, state in self._closed.find(keys - self._by_key.keys()).items():
            self._by_key.setdefault(key, self._by_key.get(state.session_id, state))
        arrivals: dict[str, _Arrival] = {}
        for name, raw_id, records in named:
            state = self._state_of(name, {record.trace_id for record in records})
            arrivals.setdefault(state.session_id, _Arrival(raw_id, state)).records += records
        # A candidate's copies of real sessions may be traced to the same place.
        for name in [
            name for name, each in arrivals.items() if any(record.context.get("shadow") for record in each.records)
        ]:
            del arrivals[name]
            self._open.pop(name, None)
        return [each for each in arrivals.values() if any(map(each.state.is_new, each.records))]

    def _with_earlier_turns(self, arrivals: list[_Arrival]) -> None:
        lacking = {
            trace_id: trace
            for each in arrivals
            for trace_id, trace in each.state.traces.items()
            if not trace.is_all_in(record for record in each.records if record.trace_id == trace_id)
        }
        found = defaultdict(list)
        for record in self.source.again(lacking):
            found[record.trace_id].append(record)
        for each in arrivals:
            each.records[:0] = [record for trace_id in each.state.traces for record in found[trace_id]]

    def _advance(self, arrival: _Arrival) -> SessionScore | None:
        state = arrival.state
        waiting = {key for key, trace in state.traces.items() if trace.is_waiting}
        fresh = {each.trace_id for each in arrival.records if each.trace_id in waiting or state.is_new(each)}
        graded = self._grader.grade(arrival.raw_id, state, distinct_by_trace(arrival.records), fresh)
        session = graded.session
        # A clock that is ahead must not keep its session open, nor pass for traffic that is yet to come.
        state.ended_at = max(state.ended_at, min(session.ended_at, self._now))
        state.labels = safe_labels(self._redactor, session.labels) | state.labels
        state.for_judge |= self._scorer.is_sampled(state)
        if graded.new_turns and not state.scored and self._shadow_places:
            state.for_shadow, self._shadow_places = True, self._shadow_places - 1
        unfinished = any(trace.is_waiting for trace in state.traces.values())
        state.unreadable = (
            (session.transcript.error or state.unreadable or "part of it is gone") if unfinished else None
        )
        self._batch.turns += len(graded.new_turns)
        self._batch.late_turns += state.counted * len(graded.new_turns)
        self._batch.ever_read |= bool(graded.new_turns)
        return score_so_far(state, self._keeper.take(state, graded), graded.new_turns)

    def _is_over(self, state: SessionState) -> bool:
        wait_minutes = self._config.idle_minutes + (self._config.late_minutes if state.unreadable else 0)
        return self._now - state.ended_at >= wait_minutes * 60

    def _close(self, state: SessionState, latest: SessionScore | None) -> None:
        if state.is_a_conversation and not state.counted:
            self._keeper.close(state)
            latest = closing_score(state, latest, self._scorer.has_judge)
            self._batch.closed, state.counted = self._batch.closed + 1, True
        if latest:
            self._keep_score(latest)
        state.marks = [mark for mark in state.marks if mark.status != "pass" or mark.source == "app"]
        if state.counted or state.marks:
            self._closed.add_to_index(state)
            self._keep_closed(state)

    def take(self, groups: list[tuple[str, list[TraceRecord]]]) -> None:
        arrivals = self._arrivals(groups)
        self._with_earlier_turns(arrivals)
        for arrival in arrivals:
            state, was_known = arrival.state, bool(arrival.state.ended_at)
            score = self._advance(arrival)
            state.forget_old_traces()
            # More of a session that was known may yet come in this read, under one of its traces' ids.
            if self._is_over(state) and not was_known:
                self._close(state, score)
            else:
                self._open[state.session_id] = state
                self._keep_score(*filter(None, [score]))

    def _try_once_more(self) -> None:
        """Once nothing more can come, a turn is no longer held up by a parent span that was never exported."""
        due = [_Arrival(key, state) for key, state in self._open.items() if state.unreadable and self._is_over(state)]
        self._with_earlier_turns(due)
        for arrival in (each for each in due if each.records):
            self._keep_score(*filter(None, [self._advance(arrival)]))

    def finish(self) -> None:
        self._try_once_more()
        for state in self._open.values():
            if self._is_over(state):
                self._close(state, None)
            else:
                self._keeper.carry(state, self._keep_part)
                self._keep_open(state)
                self._batch.pending += state.is_a_conversation and not state.counted
        self._closed.store_index(self._batch)
        problems = dict.fromkeys(filter(None, [self._keeper.problem, *self.source.problems]))
        self._batch.problems = list(problems)[:_MOST_PROBLEMS]
        if self.source.files:
            self._store.create(f"{self._batch.carried}/files.json", FilesRead(files=self.source.files.progress))


def _in_chunks(groups: Iterator[tuple[str, list[TraceRecord]]]) -> Iterator[list[tuple[str, list[TraceRecord]]]]:
    return iter(lambda: list(islice(groups, _SESSIONS_AT_ONCE)), [])


def take_in(workspace: Workspace, shadowing: bool = False) -> Batch:
    """With `shadowing`, some sessions are kept to be copied to a candidate."""
    store, config, now = workspace.store, workspace.project.production(), clock.now()
    last = store.latest(keys.BATCHES, Batch) or Batch(read_until=now - _FIRST_LOOK_BACK_S, ever_read=False)
    batch = next_batch(last, now)
    with ExitStack() as stack, collecting_rarely():
        read = _Read(workspace, last, batch, shadowing, stack)
        # 0.1.0 kept the redacted records of open sessions.
        records = chain(
            store.replay(f"{last.folder}/pending", TraceRecord),
            read.source.new_records(last.read_until - config.late_minutes * 60, now),
        )
        for groups in _in_chunks(group_by_session(records)):
            read.take(groups)
        read.finish()
    won = store.create_numbered(keys.BATCHES, batch.number, batch)
    store.delete((last if won else batch).carried)
    delete_text_before(store, now - config.keep_days * 86_400)
    return batch if won else store.numbered(keys.BATCHES, batch.number, Batch)
