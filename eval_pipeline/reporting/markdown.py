"""Markdown for pull requests and the Dagster UI."""

import re
from collections.abc import Iterable

from eval_pipeline.errors import shorten
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import figures
from eval_pipeline.reporting.text import Grid, printable

_PLAIN = re.compile(
    r"(?!.*www\.)[a-zA-Z0-9](?:[a-zA-Z0-9 ,.%^()+;'-]|: |(?<=[a-z])_(?=[a-z]))*|[-+>] ?[\d.]*[ a-z%\d.+-]*|"
)


def literal(text: str) -> str:
    """Anything but plain words goes in a code span, where links, mentions and HTML all stay text."""
    text = " ".join(printable(shorten(text, 500)).split())
    if _PLAIN.fullmatch(text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def table(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        # A backslash before a pipe would undo its escape, and so end the cell.
        return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", literal(cell)) for cell in cells) + " |"

    return "\n".join([line(grid.columns), "|" + " --- |" * len(grid.columns), *map(line, grid.rows)])


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {literal(line)}" for line in lines)


def compared(comparison: Comparison) -> str:
    return f"{table(figures.comparison_grid(comparison))}\n\n{bullets(figures.comparison_lines(comparison))}"


def summary(verdict: Verdict, comparison: Comparison | None = None) -> str:
    parts = [
        f"## {figures.headline(verdict)}",
        f"Candidate {literal(verdict.candidate)}, attempt {verdict.attempt}.",
        table(figures.layer_grid(verdict)),
        bullets(
            [
                *figures.shared_cause_lines(verdict),
                *figures.blockers(verdict, 10),
                *figures.judged_lines(verdict),
                *verdict.notes,
                *figures.strength(verdict),
            ]
        ),
        table(figures.problem_grid(verdict, 25)) if figures.telling_problems(verdict) else "",
        f"### Against the current release\n\n{compared(comparison)}" if comparison else "",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
