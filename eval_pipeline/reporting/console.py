"""Prints to a terminal. Everything is printed as text, never as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table
from rich.text import Text

from eval_pipeline.reporting.text import Grid, printable

STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def say(text: str, style: str = "") -> None:
    Console().print(Text(printable(text), style), soft_wrap=True)


def say_each(lines: Iterable[str], style: str = "") -> None:
    if text := "\n".join(lines):
        say(text, style)


def show_grid(grid: Grid) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in grid.columns:
        table.add_column(Text(column), overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell), STYLES.get(cell, "")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 140).print(table)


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
