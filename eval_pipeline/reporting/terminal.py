"""Verdicts and comparisons in a terminal."""

from eval_pipeline.errors import shorten
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import figures
from eval_pipeline.reporting.console import STYLES, say, say_each, show_grid

_MOST_LISTED = 10


def show_verdict(verdict: Verdict) -> None:
    show_grid(figures.layer_grid(verdict))
    say_each(figures.shared_cause_lines(verdict), "bold")
    problems = figures.telling_problems(verdict)
    for problem in problems[:_MOST_LISTED]:
        say(f"{problem.case_id} ({figures.standing(problem)})", "bold")
        say_each(f"  {shorten(reason, 400)}" for reason in problem.reasons[:2])
    if hidden := len(problems[_MOST_LISTED:]):
        say(f"The report has {hidden:,} more.")
    say_each((shorten(line, 400) for line in figures.blockers(verdict, 5)), "red")
    say_each(figures.judged_lines(verdict))
    say_each([*figures.measurements(verdict), *figures.strength(verdict)], "dim")
    say_each(verdict.notes, "yellow")
    headline = f"{figures.headline(verdict)}  ({verdict.candidate}, attempt {verdict.attempt})"
    say(f"\n{headline}", f"bold {STYLES[verdict.verdict]}")
    say(f"Report: {verdict.report}")


def show_comparison(comparison: Comparison) -> None:
    say(f"Before: {comparison.before}\nAfter:  {comparison.after}")
    show_grid(figures.comparison_grid(comparison))
    say_each(figures.comparison_lines(comparison) or ["No case changed."])
