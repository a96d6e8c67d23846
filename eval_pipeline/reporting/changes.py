"""What changed between two evaluations, as plain text."""

from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting.figures import percent
from eval_pipeline.reporting.text import Grid, listed


def comparison_title(verdict: Verdict) -> str:
    before = verdict.comparison.before.partition("/")[0] if verdict.comparison else ""
    return f"Against the {'baseline' if verdict.baseline else 'current release'}, {before}"


def _points(share: float) -> str:
    return f"{share * 100:+.1f}" if share else "0.0"


def comparison_grid(comparison: Comparison) -> Grid:
    rows = [
        [
            name,
            percent(change.before),
            percent(change.after),
            f"{_points(change.difference)} points",
            " to ".join(map(_points, change.interval)),
            f"{change.p_value:.3g}",
            "worse" if change.is_worse else "better" if change.interval[0] > 0 else "no clear change",
        ]
        for name, change in comparison.layers.items()
    ]
    rows += [
        [name, f"{change.before:.4f}", f"{change.after:.4f}", f"{change.after - change.before:+.4f}", "", "", ""]
        for name, change in comparison.measures.items()
    ]
    return Grid(["Measure", "Before", "After", "Change", "95% interval", "p", "Finding"], rows)


def changed_cases(comparison: Comparison) -> dict[str, list[str]]:
    groups = {
        "Newly failing": comparison.newly_failing,
        "Newly vetoed": comparison.newly_vetoed,
        "Passed before, and no result now": comparison.unsettled,
        "Newly flaky": comparison.newly_flaky,
        "Flaky before, and no pass now": comparison.flaky_to_failing,
        "Newly passing": comparison.newly_passing,
        "New, so not paired": comparison.new,
        "Edited": comparison.edited,
        "Removed": comparison.removed,
    }
    return {title: ids for title, ids in groups.items() if ids}


def comparison_lines(comparison: Comparison, most: int = 30) -> list[str]:
    lines = [f"{title} ({len(ids):,}): {listed(ids, most)}" for title, ids in changed_cases(comparison).items()]
    return [*(lines or ["No case changed."]), *comparison.warnings]
