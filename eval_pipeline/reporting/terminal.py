"""Output for a terminal. Everything is printed as text, never as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from eval_pipeline.errors import shorten
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import figures

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_MOST_LISTED = 10


def say(text: str, style: str = "") -> None:
    Console().print(Text(figures.printable(text), style), soft_wrap=True)


def say_each(lines: Iterable[str], style: str = "") -> None:
    if text := "\n".join(lines):
        say(text, style)


def show_grid(grid: figures.Grid) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in grid.columns:
        table.add_column(Text(column), overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(figures.printable(cell), _STYLES.get(cell, "")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 140).print(table)


def show_verdict(verdict: Verdict) -> None:
    show_grid(figures.layer_grid(verdict))
    for problem in verdict.problems[:_MOST_LISTED]:
        say(f"{problem.case_id} ({figures.standing(problem)})", "bold")
        say_each(f"  {shorten(reason, 400)}" for reason in problem.reasons[:2])
    if hidden := len(verdict.problems[_MOST_LISTED:]):
        say(f"The report has {hidden:,} more.")
    say_each((shorten(line, 400) for line in figures.blockers(verdict)[:_MOST_LISTED]), "red")
    say_each([*figures.measurements(verdict), *figures.strength(verdict)], "dim")
    say_each(verdict.notes, "yellow")
    headline = f"{figures.HEADLINES[verdict.verdict]}  ({verdict.candidate}, attempt {verdict.attempt})"
    say(f"\n{headline}", f"bold {_STYLES[verdict.verdict]}")
    say(f"Report: {verdict.report}")


def show_comparison(comparison: Comparison) -> None:
    say(f"Before: {comparison.before}\nAfter:  {comparison.after}")
    show_grid(figures.comparison_grid(comparison))
    say_each(figures.comparison_lines(comparison) or ["No case changed."])


@contextmanager
def trial_progress(total: int) -> Iterator[Callable[[], None]]:
    # Bound to the stream now, since the agent's own output is silenced while it runs.
    console = Console(file=sys.stderr)
    if not console.is_terminal:
        yield lambda: None
        return
    columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as progress:
        task = progress.add_task("Trials", total=total)
        yield lambda: progress.advance(task)
