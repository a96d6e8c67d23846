"""Grades a production session by code, by a judge, and by the app's own word."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.common.once import built_once
from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.vetoes import vetoing_checks
from eval_pipeline.grading.grade import Check, Status
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline.grading.prompts import among_judges
from eval_pipeline.models.meter import Meter
from eval_pipeline.production.agentcore_judges import AgentCoreJudges
from eval_pipeline.production.batches import KeptSession
from eval_pipeline.production.scores import BREACH, SessionGrade, SessionScore
from eval_pipeline.production.session_states import SessionState
from eval_pipeline.production.splits import current_split
from eval_pipeline.suite.case import Case, CaseTurn
from eval_pipeline.traces.sessions import Session

_SESSIONS_HELD = 2000
OUTCOME = "outcome"
# Copied, since building them would copy every default afresh for each session.
_BLANK_CASE, _BLANK_TURN = Case.model_construct(id=""), CaseTurn(input="")


class Scorer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._graders = workspace, workspace.participants.graders
        self.config = workspace.project.production()
        self._data = workspace.data()
        self._local = self.config.judged_by == "local"
        self.has_judge = not self._local or workspace.config.judge is not None
        self._checklists: dict[tuple[object, ...], Checklist] = {}
        self._split = current_split(workspace.store)

    @built_once
    def agentcore(self) -> AgentCoreJudges:
        return AgentCoreJudges(self.config)

    def case_for(self, session: Session) -> Case:
        """Real traffic states no expectations, so only the graders that need none apply."""
        turns = [_BLANK_TURN.model_copy(update={"input": turn.input}) for turn in session.transcript.turns]
        # A turn that has not ended may yet give a context of its own, by which the defaults would find a false breach.
        defaults = {} if session.transcript.error else self.config.context
        case = _BLANK_CASE.model_copy(update={"id": session.id, "turns": turns, "context": defaults | session.context})
        return with_data(case, self._data)

    def _checklist(self, case: Case) -> Checklist:
        if (shape := (len(case.turns), *case.context)) not in self._checklists:
            self._checklists[shape] = self._graders.checklist(case)
        return self._checklists[shape]

    def _marks(self, session: Session, by_judge: bool, only_breaches: bool = False) -> Iterator[SessionGrade]:
        if not session.transcript.turns:
            return
        checklist = self._checklist(case := self.case_for(session))
        breaches, run = vetoing_checks(checklist), self._graders.checker(case, session.transcript)
        judges = sum(map(self._graders.shares_its_prompt, checklist.checks)) if by_judge else 0

        def mark(check: Check) -> SessionGrade:
            with Meter().active(), among_judges(judges):
                found = run(check)
            return SessionGrade(
                grader=check.grader,
                source="judge" if check.judge else "code",
                metric=BREACH if check in breaches else self._graders.metric(check) or "other_checks",
                status=found.status,
                score=found.score,
                reason=found.reason,
            )

        checks = (each for each in checklist.checks if each.judge is by_judge)
        yield from (mark(each) for each in checks if each in breaches or not only_breaches)

    def breaches(self, session: Session) -> list[SessionGrade]:
        """All that can be told of a conversation that is not whole."""
        return [mark for mark in self._marks(session, False, only_breaches=True) if mark.status is Status.FAIL]

    def code_marks(self, session: Session, has_beginning: bool = True) -> list[SessionGrade]:
        """Without all its earlier turns, nothing shows that the agent invented what it seems to have."""
        if failure := session.transcript.failure:
            # Graded as usual, a crash would count against every metric, hallucination included.
            reason = f"the agent failed: {failure}"
            crash = SessionGrade(
                grader="reply_present", source="code", metric="task_completion", status=Status.FAIL, reason=reason
            )
            return [crash, *self._marks(session, False, only_breaches=True)]
        return [mark for mark in self._marks(session, False) if has_beginning or mark.metric != "hallucination"]

    def app_marks(self, session: Session) -> list[SessionGrade]:
        outcome = self.config.outcome
        if (well := outcome.went_well(session.noted.get(outcome.attribute))) is None:
            return []
        status, reason = (Status.PASS, "") if well else (Status.FAIL, f"{outcome.attribute} says that it went badly")
        return [SessionGrade(grader=OUTCOME, source="app", metric="task_completion", status=status, reason=reason)]

    def judge_marks(self, session: Session) -> list[SessionGrade]:
        if session.transcript.failure or session.transcript.error:
            return []
        if self._local:
            return list(self._marks(session, True))
        try:
            return self.agentcore.judge(session.transcript, session.tools)
        except InfrastructureError as error:
            return [
                SessionGrade(
                    grader="agentcore", source="judge", metric="other_checks", status=Status.ERROR, reason=str(error)
                )
            ]

    def score(self, session: Session, judged: bool) -> SessionScore:
        """Of a whole session at once. One that was kept has its code marks with it, from before it was redacted."""
        transcript = session.transcript
        score = SessionScore(session_id=session.id, ended_at=session.ended_at, state="errored", labels=session.labels)
        kept = session.marks if isinstance(session, KeptSession) else None
        if transcript.error or session.late:
            found = {"marks": self.breaches(session) if kept is None else kept, "unreadable": transcript.error}
            return score.model_copy(update=found | {"state": None if session.late else "errored"})
        score.marks = [
            *(self.code_marks(session) if kept is None else kept),
            *(self.judge_marks(session) if judged else ()),
        ]
        score.latencies_s = [turn.latency_s for turn in transcript.turns if turn.latency_s is not None]
        score.cost_usd = transcript.usage.cost_usd
        if all(mark.status is not Status.ERROR for mark in score.marks):
            score.state = "scored" if judged or not self.has_judge else "not_sampled"
        return score

    def is_sampled(self, session: SessionState) -> bool:
        rate = 0 if self.config.judged_by == "agentcore_online" else self.config.sample_rate
        if session.ended_at <= self._split.until:
            # An A/B test needs every session on the candidate judged, and as many of the others.
            share = self._split.share
            rate = 1 if session.labels.get("rollout.arm") == "candidate" else max(rate, share / (1 - share))
        return self.has_judge and unit_hash("sample", session.session_id) < rate

    def score_all(self, sessions: Iterable[Session]) -> Iterator[SessionScore]:
        """In the order given, by the judge too if there is one."""
        remaining = iter(sessions)
        with ThreadPoolExecutor(self._workspace.participants.judge_concurrency if self._local else 8) as pool:
            while chunk := list(islice(remaining, _SESSIONS_HELD)):
                yield from pool.map(lambda session: self.score(session, self.has_judge), chunk)
