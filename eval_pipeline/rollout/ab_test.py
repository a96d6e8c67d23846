"""Stage 4: a small share of real users on the candidate."""

from collections.abc import Iterable
from dataclasses import dataclass

from eval_pipeline.common import clock
from eval_pipeline.config.rollout import AbTest
from eval_pipeline.production.batches import batches_since
from eval_pipeline.production.scores import SessionScore, scores_between
from eval_pipeline.production.scoring import Scorer
from eval_pipeline.production.splits import Split, current_split, periods, set_split
from eval_pipeline.rollout.progress import Attempt, Progress
from eval_pipeline.rollout.statistics import Counts, Finding, is_wrong_split, two_arm_test
from eval_pipeline.storage.store import Store

_MOST_SWITCHERS = 0.1
_LEASE_S = 3600


@dataclass(frozen=True, slots=True)
class _Visit:
    on_candidate: bool
    by_code: bool | None
    judged: bool
    by_judge: bool | None


def _compare(outcomes: list[tuple[bool, bool | None]], max_drop: float) -> tuple[Finding, str]:
    """A session that could not be graded counts against a pass, and is no evidence of harm."""
    new, old = ([passed for on_candidate, passed in outcomes if on_candidate is side] for side in (True, False))
    (new_least, new_most), (old_least, old_most) = (
        (Counts(arm.count(True), len(arm)), Counts(len(arm) - arm.count(False), len(arm))) for arm in (new, old)
    )
    summary = (
        f"candidate {new_least.passes:,} of {len(new):,} users served well, live {old_least.passes:,} of {len(old):,}"
    )
    if two_arm_test(new_most, old_least, max_drop) == "worse":
        return "worse", summary
    return "not worse" if two_arm_test(new_least, old_most, max_drop) == "not worse" else "undecided", summary


def assess(scores: Iterable[SessionScore], days: float, settings: AbTest, has_judge: bool) -> Progress:
    # One session to a user, since a user's sessions are alike and would overstate the evidence.
    first: dict[str, _Visit] = {}
    switchers = set()
    for score in scores:
        user, arm = score.labels.get("user"), score.labels.get("rollout.arm")
        if user and score.state and arm in ("live", "candidate"):
            judged = any(mark.source == "judge" for mark in score.marks)
            visit = _Visit(arm == "candidate", score.passed("code"), judged, score.passed("judge"))
            if first.setdefault(user, visit).on_candidate != visit.on_candidate:
                switchers.add(user)
    visits, treated = first.values(), sum(visit.on_candidate for visit in first.values())
    facts = {"candidate users": treated, "live users": len(first) - treated}
    if is_wrong_split(treated, len(first), settings.share):
        return Progress("failed", f"wrong split: {treated:,} of {len(first):,} users, not {settings.share:.0%}", facts)
    if len(switchers) > max(10, _MOST_SWITCHERS * treated):
        return Progress("failed", f"wrong split: {len(switchers):,} users were on both versions", facts)
    tests = {"code": _compare([(each.on_candidate, each.by_code) for each in visits], settings.max_drop)}
    if has_judge:
        # Apart, or the many sessions that no judge saw would drown a fall in the few that one did.
        outcomes = [(each.on_candidate, each.by_judge) for each in visits if each.judged]
        tests["judge"] = _compare(outcomes, max(settings.max_drop, settings.max_judged_drop))
    findings = {finding for finding, _ in tests.values()}
    summary = "; ".join(f"by {source}, {text}" for source, (_, text) in tests.items())
    if "worse" in findings:
        return Progress("failed", f"harm: {summary}", facts)
    if findings == {"not worse"}:
        return Progress("passed", summary, facts)
    if days > settings.max_days:
        return Progress("failed", f"undecided after {settings.max_days:g} days: {summary}", facts)
    return Progress("waiting", summary if first else "no session carries user.id and rollout.arm yet", facts)


def _scores_since(store: Store, moment: float) -> Iterable[SessionScore]:
    batches = list(batches_since(store, moment))
    return scores_between(store, batches[-1].number) if batches else ()


def breach_by_candidate(store: Store, since: float) -> Progress | None:
    """Any session since the test began counts, even one from while the split was settling or had lapsed."""
    for score in _scores_since(store, since):
        if score.breached and score.labels.get("rollout.arm") == "candidate" and score.ended_at >= since:
            return Progress("failed", f"a breach by the candidate in session {score.session_id}")
    return None


def run_ab_test(attempt: Attempt) -> Progress:
    store, since, now = attempt.workspace.store, attempt.began.at, clock.now()
    # As it stood when the test began: changing the share or the margin half way would void the test.
    settings = AbTest.model_validate(attempt.began.facts["ab_test"])
    salt = f"{attempt.rollout.candidate}-{attempt.rollout.id}"
    if breach := breach_by_candidate(store, since):
        return breach
    split_on, scores = periods(store, salt, settings.settling_s), _scores_since(store, since)
    counted = (each for each in scores if any(start <= each.ended_at <= end for start, end in split_on))
    progress = assess(counted, (now - since) / 86_400, settings, Scorer(attempt.workspace).has_judge)
    if progress.status == "waiting":
        last_read = next((batch.read_until for batch in batches_since(store, since)), since)
        if now - last_read > _LEASE_S:
            return Progress("waiting", "monitoring has not run for an hour, so users are kept off the candidate")
        if current_split(store).until - now < _LEASE_S / 2:
            set_split(store, Split(share=settings.share, salt=salt, until=now + _LEASE_S))
    return progress
