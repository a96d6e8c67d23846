"""Grades production sessions: all of them by code, and a sample by judges."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice

from eval_pipeline.digests import unit_hash
from eval_pipeline.errors import InfrastructureError
from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.vetoes import vetoing_checks
from eval_pipeline.grading.grade import Status
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline.models.meter import Meter
from eval_pipeline.production.agentcore_judges import AgentCoreJudges
from eval_pipeline.production.intake import BATCHES, Batch
from eval_pipeline.production.online import OnlineEvaluation
from eval_pipeline.production.scores import BREACH, SCORED, Mark, ScoredBatch, SessionScore, Source, State
from eval_pipeline.production.splits import current_split
from eval_pipeline.suite.case import Case, CaseTurn
from eval_pipeline.traces.sessions import Session
from eval_pipeline.transcript import Transcript

_SESSIONS_HELD = 2000


class Scorer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._graders = workspace, workspace.participants.graders
        self._config = workspace.project.production()
        self._data = workspace.data()
        self._local = self._config.judged_by == "local"
        self.has_judge = not self._local or workspace.config.judge is not None
        self._checklists: dict[int, Checklist] = {}
        self._split = current_split(workspace.store)

    @cached_property
    def agentcore(self) -> AgentCoreJudges:
        return AgentCoreJudges(self._config)

    def case_for(self, session: Session) -> Case:
        """Real traffic states no expectations, so only the graders that need none apply."""
        turns = [CaseTurn(input=turn.input) for turn in session.transcript.turns]
        case = Case.model_construct(id=session.id, turns=turns, context=self._config.context | session.context)
        return with_data(case, self._data)

    def _local_marks(self, case: Case, transcript: Transcript, judged: bool, whole: bool) -> Iterator[Mark]:
        """Of a conversation that is not whole, only breaches can be told."""
        if len(case.turns) not in self._checklists:
            self._checklists[len(case.turns)] = self._graders.checklist(case)
        checklist = self._checklists[len(case.turns)]
        breaches, run = vetoing_checks(checklist), self._graders.checker(case, transcript)
        if transcript.failure and whole:
            # Graded as usual, a crash would count against every metric, hallucination included.
            reason = f"the agent failed: {transcript.failure}"
            yield Mark(
                grader="reply_present", source="code", metric="task_completion", status=Status.FAIL, reason=reason
            )
        for check in checklist.checks:
            breach = check in breaches
            if (judged or not check.judge) and (breach or (whole and not transcript.failure)):
                with Meter().active():
                    found = run(check)
                metric = BREACH if breach else self._graders.metric(check) or "other_checks"
                source: Source = "judge" if check.judge else "code"
                yield Mark(
                    grader=check.grader,
                    source=source,
                    metric=metric,
                    status=found.status,
                    score=found.score,
                    reason=found.reason,
                )

    def _remote_marks(self, session: Session) -> list[Mark]:
        try:
            return self.agentcore.judge(session.transcript, session.tools)
        except InfrastructureError as error:
            return [
                Mark(grader="agentcore", source="judge", metric="other_checks", status=Status.ERROR, reason=str(error))
            ]

    def score(self, session: Session, judged: bool) -> SessionScore:
        transcript = session.transcript
        score = SessionScore(session_id=session.id, ended_at=session.ended_at, state="errored", labels=session.labels)
        whole = not transcript.error and not session.late
        marks = self._local_marks(self.case_for(session), transcript, judged and self._local, whole)
        score.marks = [mark for mark in marks if whole or mark.status is Status.FAIL]
        if not whole:
            return score.model_copy(
                update={"unreadable": transcript.error, "state": None if session.late else "errored"}
            )
        if judged and not self._local and not transcript.failure:
            score.marks += self._remote_marks(session)
        score.latencies_s = [turn.latency_s for turn in transcript.turns if turn.latency_s is not None]
        score.cost_usd = transcript.usage.cost_usd
        if all(mark.status is not Status.ERROR for mark in score.marks):
            score.state = "scored" if judged or not self.has_judge else "not_sampled"
        return score

    def is_sampled(self, session: Session) -> bool:
        rate = 0 if self._config.judged_by == "agentcore_online" else self._config.sample_rate
        if session.ended_at <= self._split.until:
            # An A/B test needs every session on the candidate judged, and as many of the others.
            share = self._split.share
            rate = 1 if session.labels.get("rollout.arm") == "candidate" else max(rate, share / (1 - share))
        return self.has_judge and unit_hash("sample", session.id) < rate

    def score_all(self, sessions: Iterable[Session], every: bool = False) -> Iterator[SessionScore]:
        """In the order given. With `every`, a judge sees them all and not only the sample."""
        remaining = iter(sessions)
        with ThreadPoolExecutor(self._workspace.participants.judge_concurrency if self._local else 8) as pool:
            while chunk := list(islice(remaining, _SESSIONS_HELD)):
                judging = {
                    at: pool.submit(self.score, session, True)
                    for at, session in enumerate(chunk)
                    if (every and self.has_judge) or self.is_sampled(session)
                }
                yield from (
                    judging[at].result() if at in judging else self.score(each, False) for at, each in enumerate(chunk)
                )


def score_new_batches(workspace: Workspace) -> list[ScoredBatch]:
    store, config, scorer = workspace.store, workspace.project.production(), Scorer(workspace)
    done, last = [], store.latest(SCORED, ScoredBatch)
    for number in range(last.number + 1 if last else 1, store.count(BATCHES) + 1):
        batch, folder = store.numbered(BATCHES, number, Batch), f"production/scores/{uuid.uuid4().hex}"
        states: Counter[State] = Counter()
        cursor = last.online if last else None
        with store.buffered(folder) as keep:
            for score in scorer.score_all(batch.sessions(store)):
                keep(score)
                states.update([score.state] if score.state else [])
            if config.judged_by == "agentcore_online":
                results, cursor = OnlineEvaluation(config, scorer.agentcore).read(cursor, batch.read_until)
                keep(*results)
        last = ScoredBatch(number=number, folder=folder, states=states, pending=batch.pending, online=cursor)
        if not store.create_numbered(SCORED, number, last):
            break
        done.append(last)
    return done
