"""Stage 3: real sessions copied to the candidate, and compared in pairs with what the live version did."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from pydantic import BaseModel

from eval_pipeline import clock
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.config.production import Bars
from eval_pipeline.config.rollout import Shadow
from eval_pipeline.errors import ReleaseRefusedError
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.production.intake import batches_since
from eval_pipeline.production.scores import SessionScore
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.rollout.statistics import paired_test
from eval_pipeline.storage.store import Record
from eval_pipeline.trials.telemetry.sessions import Session

_SESSIONS_PER_ROUND = 250
_MOST_UNDECIDED_SHARE = 0.05


class Side(BaseModel):
    passed: bool | None
    breach: bool
    crashed: bool
    slowest_s: float
    tools: list[str]


class Pair(Record):
    session_id: str
    live: Side
    candidate: Side
    reason: str


def _side(session: Session, score: SessionScore) -> Side:
    return Side(
        passed=score.passed(),
        breach=any(mark.metric == "safety" for mark in score.failed),
        crashed=bool(session.transcript.failure),
        slowest_s=max(score.latencies_s, default=0),
        tools=[call.name for call in session.transcript.tool_calls],
    )


def _unsent(attempt: Attempt, sent: set[str]) -> Iterator[Session]:
    store = attempt.workspace.store
    for batch in batches_since(store, attempt.began.at):
        for session in batch.sessions(store):
            # With its words redacted, the candidate would face a harder question than the live version did.
            usable = not session.redacted and not session.transcript.error
            if usable and session.ended_at >= attempt.began.at and session.id not in sent:
                yield session


def _play(attempt: Attempt, agent: AgentConfig, sessions: list[Session]) -> Iterator[Pair]:
    scorer, by_id = Scorer(attempt.workspace), {session.id: session for session in sessions}
    marked = [session.model_copy(update={"context": session.context | {"shadow": True}}) for session in sessions]
    cases = [scorer.case_for(session) for session in marked]
    transcripts = attempt.workspace.rig.runner(agent, cases).collect((case, 0) for case in cases)
    live = [by_id[transcript.case_id] for transcript in transcripts]
    copies = [
        each.model_copy(update={"transcript": transcript}) for each, transcript in zip(live, transcripts, strict=True)
    ]
    scores = list(scorer.score_all([*live, *copies], every=True))
    for old, new, old_score, new_score in zip(live, copies, scores, scores[len(live) :], strict=False):
        # Only the graders' names: the candidate's own output has not been redacted.
        reason = ", ".join(mark.grader for mark in new_score.failed)
        yield Pair(session_id=old.id, live=_side(old, old_score), candidate=_side(new, new_score), reason=reason)


def assess(pairs: list[Pair], hours: float, settings: Shadow, bars: Bars) -> Progress:
    known = [pair for pair in pairs if None not in (pair.live.passed, pair.candidate.passed)]
    worse = [pair for pair in known if pair.live.passed and not pair.candidate.passed]
    better = sum(bool(pair.candidate.passed and not pair.live.passed) for pair in known)
    count, slow = max(1, len(known)), bars.latency_p99_s.alert
    slower = [(pair.candidate.slowest_s > slow) - (pair.live.slowest_s > slow) for pair in known]
    old_p50, new_p50 = (
        percentile([getattr(pair, side).slowest_s for pair in known] or [0], 0.5) for side in ("live", "candidate")
    )
    change = (better - len(worse)) / count
    facts = {
        "pairs": len(known),
        "change in pass rate": change,
        "same tools": sum(pair.live.tools == pair.candidate.tools for pair in known) / count,
        "crashes or timeouts, live": sum(pair.live.crashed for pair in known),
        "crashes or timeouts, candidate": sum(pair.candidate.crashed for pair in known),
        "latency P50, live": old_p50,
        "latency P50, candidate": new_p50,
    }
    summary = f"{change * 100:+.1f} points over {len(known):,} pairs"
    outcome = paired_test(better, len(worse), len(known), settings.max_drop)
    if len(known) >= settings.max_sessions and outcome == "undecided":
        outcome = "worse" if change < -settings.max_drop else "not worse"
    if breach := next((pair for pair in pairs if pair.candidate.breach and not pair.live.breach), None):
        return Progress("failed", f"a breach in the copy of session {breach.session_id} ({breach.reason})", facts)
    if outcome == "worse":
        return Progress("failed", f"{summary}, as in session {worse[0].session_id} ({worse[0].reason})", facts)
    enough = len(known) >= settings.min_sessions
    too_slow = enough and new_p50 > max(bars.latency_p50_s.alert, 1.1 * old_p50)
    if too_slow or paired_test(slower.count(-1), slower.count(1), len(known), settings.max_drop) == "worse":
        return Progress(
            "failed", f"slower: P50 {new_p50:.1f} s, and {slower.count(1)} more sessions over {slow:g} s", facts
        )
    if len(pairs) - len(known) > _MOST_UNDECIDED_SHARE * len(pairs):
        status: Literal["waiting", "failed"] = "failed" if len(pairs) >= settings.max_sessions else "waiting"
        return Progress(status, f"{len(pairs) - len(known):,} of {len(pairs):,} pairs could not be graded", facts)
    if outcome == "not worse" and enough:
        waited = hours >= settings.hours
        return Progress(
            "passed" if waited else "waiting", f"{summary} in {hours:.1f} of {settings.hours:g} hours", facts
        )
    return Progress("waiting", f"{summary}, which is too few to tell", facts)


def compare_in_shadow(attempt: Attempt) -> Progress:
    project, store = attempt.workspace.project, attempt.workspace.store
    rollout, bars = project.rollout(), project.production().metrics
    settings, key = rollout.shadow, f"rollout/shadow/{attempt.rollout.id}"
    if settings.tools is None:
        raise ReleaseRefusedError(
            "Shadow traffic repeats what real users asked. Once the candidate's tools cannot affect them, "
            "set rollout.shadow.tools to sandboxed or read_only."
        )
    agent = attempt.candidate_at(settings.agent, rollout.staging.agent)
    pairs = list({pair.session_id: pair for pair in store.replay(key, Pair)}.values())
    hours = (clock.now() - attempt.began.at) / 3600
    # Spread over the hours, so that the sample is not all from the first busy minutes.
    allowance = settings.max_sessions * min(1, (hours + 0.1) / (settings.hours + 0.1))
    room = min(
        _SESSIONS_PER_ROUND,
        max(0, int(allowance) - sum(None not in (p.live.passed, p.candidate.passed) for p in pairs)),
    )
    if sessions := list(islice(_unsent(attempt, {pair.session_id for pair in pairs}), room)):
        played = list(_play(attempt, agent, sessions))
        attempt.candidate_at(agent)
        store.journal(key)(*played)
        pairs += played
    return assess(pairs, hours, settings, bars)
