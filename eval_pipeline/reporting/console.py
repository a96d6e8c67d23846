"""Prints to a terminal. Everything is printed as text, never as markup."""

import sys
from collections.abc import Collection, Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from eval_pipeline.reporting.text import Grid, printable

STYLES = {
    "pass": "green",
    "fail": "red",
    "inconclusive": "yellow",
    "error": "yellow",
    "limited": "cyan",
    "worse": "red",
}


def say(text: str, style: str = "") -> None:
    Console().print(Text(printable(text), style), soft_wrap=True)


def say_each(lines: Iterable[str], style: str = "") -> None:
    if text := "\n".join(lines):
        say(text, style)


def show_grid(grid: Grid, unbroken: Collection[str] = ()) -> None:
    if not grid.rows:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for column in grid.columns:
        table.add_column(Text(column), overflow="fold", no_wrap=column in unbroken)
    for row in grid.rows:
        table.add_row(*(Text(printable(cell), STYLES.get(cell, "")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 140).print(table)
