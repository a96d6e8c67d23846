"""The one line that says what a verdict is, and what it is not."""

from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting.text import counted, listed

_PLAIN = {"fail": "FAIL: do not ship", "inconclusive": "INCONCLUSIVE: no verdict"}
_AWAITING_PEOPLE = {"fail": "FAIL: do not ship (by judges alone)", "inconclusive": "INCONCLUSIVE: needs review"}


def extent(verdict: Verdict) -> str:
    if verdict.scorecard is None:
        return counted(verdict.trials, "trial")
    cases, whole = len(verdict.scorecard.cases), verdict.suite_cases or 0
    some = f"{cases:,} of {whole:,} cases" if cases < whole else counted(cases, "case")
    return f"{some} x {counted(verdict.k, 'trial')}"


def limits(verdict: Verdict) -> list[str]:
    """Why a pass would not be one to release on."""
    reasons = {
        f"partial: {extent(verdict)}": verdict.partial,
        "sampled: not every case was judged": verdict.awaits_the_rest,
        "recorded trials": verdict.recorded,
        "under the thresholds": verdict.misses_thresholds,
    }
    return [reason for reason, holds in reasons.items() if holds]


def _never_passing(verdict: Verdict) -> list[str]:
    """Against a baseline, only those that did pass there are news."""
    if verdict.baseline and verdict.comparison:
        return verdict.comparison.newly_failing
    return [each.case_id for each in verdict.problems if each.never_passes and not each.known_failure]


def tone(verdict: Verdict) -> str:
    """Only a whole pass is shown as one."""
    return (
        "limited"
        if verdict.passed and (limits(verdict) or verdict.sampled or _never_passing(verdict))
        else verdict.verdict
    )


def headline(verdict: Verdict) -> str:
    if not verdict.passed:
        return (_AWAITING_PEOPLE if verdict.needs_review else _PLAIN)[verdict.verdict]
    words = "PASS: no worse than the baseline" if verdict.baseline else "PASS"
    if reasons := limits(verdict):
        words += f" ({'; '.join(reasons)}; so it cannot release)"
    elif verdict.sampled:
        words += " (sampled: not every case was judged)"
    if verdict.known_failures:
        words += f", with {counted(len(verdict.known_failures), 'known failure')}"
    if ids := _never_passing(verdict):
        how = "newly failing" if verdict.baseline else f"fail{'' if ids[1:] else 's'} every trial"
        words += f", but {counted(len(ids), 'case')} {how}: {listed(ids, 3)}"
    return words
