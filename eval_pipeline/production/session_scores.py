"""What each read reports of a session, so that nothing about it is counted twice."""

from eval_pipeline.grading.grade import Status
from eval_pipeline.production.scores import BREACH, SessionGrade, SessionScore, State, worst_of_each
from eval_pipeline.production.session_states import SessionState
from eval_pipeline.transcript import Turn


def score_so_far(state: SessionState, marks: list[SessionGrade], new_turns: list[Turn]) -> SessionScore | None:
    """Adds them to `state`. None if there is nothing to report."""
    said_by_app = {mark.status for mark in state.marks if mark.source == "app"}
    marks = [mark for mark in marks if mark.source != "app" or mark.status not in said_by_app]
    if not marks and not new_turns:
        return None
    score = SessionScore(
        session_id=state.session_id,
        ended_at=state.ended_at,
        state=None,
        marks=marks,
        latencies_s=[turn.latency_s for turn in new_turns if turn.latency_s is not None],
        labels=state.labels,
        continues=state.scored,
        known_failures=[each.signal for each in state.marks if each.status is Status.FAIL and each.metric != BREACH],
        new_turns=len(new_turns),
    )
    costs = [turn.usage.cost_usd if turn.usage else None for turn in new_turns]
    so_far = [state.cost_usd if state.scored else 0, *costs]
    state.cost_usd = None if None in so_far else sum(filter(None, so_far))
    state.marks, state.scored = worst_of_each(state.marks, marks), state.scored or bool(new_turns)
    return score


def closing_score(state: SessionState, latest: SessionScore | None, has_judge: bool) -> SessionScore:
    """`latest` is the session's only other score, if it began and ended within this read. The judges come later."""
    erred = state.unreadable or any(mark.status is Status.ERROR for mark in state.marks)
    closed_as: State = "errored" if erred else "not_sampled" if has_judge else "scored"
    score = latest or SessionScore(
        session_id=state.session_id,
        ended_at=state.ended_at,
        state=None,
        marks=state.marks,
        labels=state.labels,
        sums_up=True,
    )
    cost = None if state.unreadable else state.cost_usd
    return score.model_copy(update={"state": closed_as, "unreadable": state.unreadable, "cost_usd": cost})
