"""Stage 4: a small share of real users on the candidate."""

from collections.abc import Iterable

from eval_pipeline import clock
from eval_pipeline.config.rollout import AbTest
from eval_pipeline.production.intake import batches_since
from eval_pipeline.production.scores import SessionScore, scores_between
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.rollout.routing import Split, set_split
from eval_pipeline.rollout.statistics import Counts, is_wrong_split, two_arm_test

_MOST_SWITCHERS = 0.1
# Routers take a little while to see a new split, and until then send everyone to the live version.
_SETTLING_S = 120


def assess(scores: Iterable[SessionScore], days: float, settings: AbTest) -> Progress:
    # One session to a user, since a user's sessions are alike and would overstate the evidence.
    first: dict[str, tuple[bool, bool | None]] = {}
    switchers = set()
    for score in scores:
        user, arm = score.labels.get("user"), score.labels.get("rollout.arm")
        if user and arm in ("live", "candidate"):
            if arm == "candidate" and any(mark.metric == "safety" for mark in score.failed):
                return Progress("failed", f"a breach by the candidate in session {score.session_id}")
            if first.setdefault(user, (arm == "candidate", score.passed()))[0] != (arm == "candidate"):
                switchers.add(user)
    new, old = ([passed for treated, passed in first.values() if treated is side] for side in (True, False))
    # Sessions that could not be graded count against a pass, and are no evidence of harm.
    at_worst = two_arm_test(
        Counts(new.count(True), len(new)), Counts(len(old) - old.count(False), len(old)), settings.max_drop
    )
    at_best = two_arm_test(
        Counts(len(new) - new.count(False), len(new)), Counts(old.count(True), len(old)), settings.max_drop
    )
    facts = {"candidate users": len(new), "live users": len(old)}
    summary = (
        f"candidate {new.count(True):,} of {len(new):,} users served well, live {old.count(True):,} of {len(old):,}"
    )
    if is_wrong_split(len(new), len(first), settings.share):
        return Progress("failed", f"wrong split: {len(new):,} of {len(first):,} users, not {settings.share:.0%}", facts)
    if len(switchers) > max(10, _MOST_SWITCHERS * len(new)):
        return Progress("failed", f"wrong split: {len(switchers):,} users were on both versions", facts)
    if at_best == "worse":
        return Progress("failed", f"harm: {summary}", facts)
    if at_worst == "not worse":
        return Progress("passed", summary, facts)
    if days > settings.max_days:
        return Progress("failed", f"undecided after {settings.max_days:g} days: {summary}", facts)
    return Progress("waiting", summary if first else "no session carries user.id and rollout.arm yet", facts)


def run_ab_test(attempt: Attempt) -> Progress:
    store, since = attempt.workspace.store, attempt.began.at
    # As it stood when the test began: changing the share or the margin half way would void the test.
    settings = AbTest.model_validate(attempt.began.facts["ab_test"])
    first = min((batch.number for batch in batches_since(store, since)), default=None)
    scores = (score for score in scores_between(store, first) if score.ended_at >= since + _SETTLING_S) if first else ()
    progress = assess(scores, (clock.now() - since) / 86_400, settings)
    if progress.status == "waiting":
        salt = f"{attempt.rollout.candidate}-{attempt.rollout.id}"
        set_split(store, Split(share=settings.share, salt=salt, until=since + settings.max_days * 86_400))
    return progress
