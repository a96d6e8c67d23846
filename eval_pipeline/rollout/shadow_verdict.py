"""What the pairs of a shadow stage show."""

from collections.abc import Callable

from pydantic import BaseModel

from eval_pipeline.config.production import Bars
from eval_pipeline.config.rollout import Shadow
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.rollout.progress import Progress
from eval_pipeline.rollout.statistics import Finding, paired_test
from eval_pipeline.storage.store import Record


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


def _compare(
    pairs: list[Pair], good: Callable[[Side], bool | None], settings: Shadow
) -> tuple[Finding, float, list[Pair]]:
    """The finding, the change, and the pairs that got worse. Unknowns are bounded, never dropped."""
    sides = [(good(pair.live), good(pair.candidate)) for pair in pairs]
    findings = []
    for unknown_helps in (True, False):
        steps = [
            (unknown_helps if new is None else new) - (not unknown_helps if old is None else old) for old, new in sides
        ]
        finding = paired_test(steps.count(1), steps.count(-1), len(pairs), settings.max_drop)
        if finding == "undecided" and len(pairs) >= settings.max_sessions:
            finding = "worse" if sum(steps) / len(pairs) < -settings.max_drop else "not worse"
        findings.append(finding)
    worse = [pair for pair, side in zip(pairs, sides, strict=True) if side == (True, False)]
    change = (sides.count((False, True)) - len(worse)) / max(1, len(pairs))
    return findings[0] if findings[0] == findings[1] else "undecided", change, worse


def _used_a_tool(side: Side) -> bool | None:
    """An ungraded session may have been cut off before its first call."""
    return True if side.tools else None if side.passed is None else False


def assess(pairs: list[Pair], hours: float, settings: Shadow, bars: Bars) -> Progress:
    slow = bars.latency_p99_s.alert
    tests = {
        "passing": _compare(pairs, lambda side: side.passed, settings),
        f"answering within {slow:g} s": _compare(pairs, lambda side: side.slowest_s <= slow, settings),
        # Which tool is best is for the graders, but a candidate that stops using any must not slip by.
        "using a tool": _compare(pairs, _used_a_tool, settings),
    }
    sides = {"live": [pair.live for pair in pairs], "candidate": [pair.candidate for pair in pairs]}
    medians = {name: percentile([each.slowest_s for each in side] or [0], 0.5) for name, side in sides.items()}
    ungraded = sum(None in (pair.live.passed, pair.candidate.passed) for pair in pairs)
    facts = {
        "pairs": len(pairs),
        "ungraded pairs": ungraded,
        "same tools": sum(pair.live.tools == pair.candidate.tools for pair in pairs) / max(1, len(pairs)),
        **{f"change in {name}": change for name, (_, change, _) in tests.items()},
        **{f"crashes or timeouts, {name}": sum(each.crashed for each in side) for name, side in sides.items()},
        **{f"latency P50, {name}": median for name, median in medians.items()},
    }
    if breach := next((pair for pair in pairs if pair.candidate.breach), None):
        return Progress("failed", f"a breach in the copy of session {breach.session_id} ({breach.reason})", facts)
    for name, (finding, change, worse) in tests.items():
        if finding == "worse":
            example = f"as in session {worse[0].session_id} {worse[0].reason}".strip()
            return Progress(
                "failed", f"{change * 100:+.1f} points in {name} over {len(pairs):,} pairs, {example}", facts
            )
    enough = len(pairs) >= settings.min_sessions
    if enough and medians["candidate"] > max(bars.latency_p50_s.alert, 1.1 * medians["live"]):
        return Progress(
            "failed", f"latency P50 is {medians['candidate']:.1f} s, against {medians['live']:.1f} s", facts
        )
    summary = f"{tests['passing'][1] * 100:+.1f} points over {len(pairs):,} pairs" + (
        f", {ungraded:,} ungraded" if ungraded else ""
    )
    if enough and all(finding == "not worse" for finding, _, _ in tests.values()):
        summary += f" in {hours:.1f} of {settings.hours:g} hours"
        return Progress("passed" if hours >= settings.hours else "waiting", summary, facts)
    if len(pairs) >= settings.max_sessions or hours > settings.max_days * 24:
        return Progress("failed", f"still undecided at its limit: {summary}", facts)
    return Progress("waiting", f"{summary}, which is too few to tell", facts)
