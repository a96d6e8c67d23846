"""Stage 3: real sessions copied to the candidate, and compared in pairs with what the live version did."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from eval_pipeline.common import clock
from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.config.agent import AgentConfig
from eval_pipeline.production.batches import batches_since
from eval_pipeline.production.scores import SessionScore
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.rollout.shadow_verdict import Pair, Side, assess
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store
from eval_pipeline.traces.sessions import Session
from eval_pipeline.transcript import Transcript

_SESSIONS_PER_ROUND = 250


def _side(session: Session, score: SessionScore) -> Side:
    return Side(
        passed=score.passed(),
        breach=score.breached,
        crashed=bool(session.transcript.failure),
        slowest_s=max(score.latencies_s, default=0),
        tools=[call.name for call in session.transcript.tool_calls],
    )


def _unsent(attempt: Attempt, sent: set[str], skipped: Counter[str]) -> Iterator[Session]:
    store = attempt.workspace.store
    for batch in batches_since(store, attempt.began.at):
        for session in batch.sessions(store):
            if (
                session.ended_at >= attempt.began.at
                and session.id not in sent
                and session.for_shadow
                and not session.late
            ):
                # Redacted, the candidate would face a harder question than the live version did.
                if session.redacted or session.transcript.error:
                    skipped[
                        "had personal data in their words or context" if session.redacted else "were not whole"
                    ] += 1
                else:
                    yield session


def _copy(live: Session, transcript: Transcript) -> Session:
    """The candidate is graded knowing its own prompt only if the live version was, so that the two compare."""
    unknown = {} if live.transcript.instructions else {"instructions": ""}
    facts = live.model_dump(include={"ended_at", "context", "labels", "tools"})
    return Session(transcript=transcript.model_copy(update=unknown), **facts)


def is_under_way(store: Store) -> bool:
    rollout = Ledger(store).history().active
    return rollout is not None and rollout.stage == "shadow_comparison" and not rollout.paused_by


def _play(attempt: Attempt, agent: AgentConfig, sessions: list[Session]) -> Iterator[Pair]:
    scorer, by_id = Scorer(attempt.workspace), {session.id: session for session in sessions}
    marked = [session.model_copy(update={"context": session.context | {"shadow": True}}) for session in sessions]
    cases = [scorer.case_for(session) for session in marked]
    finished, interrupted = attempt.workspace.participants.run_unstored(agent, cases, 1)
    # An attempt that was cut short after a breach stands, in place of the one that followed it.
    breaches = [each for each in interrupted if scorer.breaches(_copy(by_id[each.case_id], each))]
    transcripts = list({each.case_id: each for each in [*finished, *breaches]}.values())
    live = [by_id[transcript.case_id] for transcript in transcripts]
    copies = [_copy(each, transcript) for each, transcript in zip(live, transcripts, strict=True)]
    scores = list(scorer.score_all([*live, *copies]))
    for old, new, old_score, new_score in zip(live, copies, scores, scores[len(live) :], strict=False):
        # Only the graders' names: the candidate's own output has not been redacted.
        reason = ", ".join(mark.grader for mark in new_score.failed)
        yield Pair(session_id=old.id, live=_side(old, old_score), candidate=_side(new, new_score), reason=reason)


def compare_in_shadow(attempt: Attempt) -> Progress:
    project, store = attempt.workspace.project, attempt.workspace.store
    rollout, bars = project.rollout(), project.production().metrics
    settings, key = rollout.shadow, keys.shadow_pairs(attempt.rollout.id)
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
    room, skipped = min(_SESSIONS_PER_ROUND, max(0, int(allowance) - len(pairs))), Counter[str]()
    if sessions := list(islice(_unsent(attempt, {pair.session_id for pair in pairs}, skipped), room)):
        played = list(_play(attempt, agent, sessions))
        attempt.candidate_at(agent)
        store.journal(key)(*played)
        pairs += played
    progress = assess(pairs, hours, settings, bars)
    left_out = [f"{count:,} sessions were not copied, as they {why}" for why, count in skipped.items()]
    return replace(progress, detail="; ".join([progress.detail, *left_out]))
