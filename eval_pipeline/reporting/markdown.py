"""Markdown for pull requests and the Dagster UI."""

import re
from collections.abc import Iterable

from eval_pipeline.common.errors import shorten
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import changes, figures, headlines, problems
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


def block(text: str) -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}\n{text}\n{fence}"


def table(grid: Grid) -> str:
    def line(cells: list[str]) -> str:
        # A backslash before a pipe would undo its escape, and so end the cell.
        return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", literal(cell)) for cell in cells) + " |"

    head = [line(grid.columns), "|" + " --- |" * len(grid.columns)]
    return "\n".join([*head, *map(line, grid.rows)]) if grid.rows else ""


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {literal(line)}" for line in lines)


def _compared(verdict: Verdict, comparison: Comparison) -> list[str]:
    title = f"### {literal(changes.comparison_title(verdict))}"
    return [title, table(changes.comparison_grid(comparison)), bullets(changes.comparison_lines(comparison))]


def summary(verdict: Verdict) -> str:
    lines = [
        *figures.layer_reasons(verdict),
        *problems.first_vetoes(verdict, 10),
        *problems.shared_cause_lines(verdict),
        *problems.known_failure_lines(verdict),
        *figures.judged_lines(verdict),
        *verdict.notes,
        *figures.strength(verdict),
    ]
    parts = [
        f"## {literal(headlines.headline(verdict))}",
        f"Candidate {literal(verdict.candidate)}, attempt {verdict.attempt}.",
        table(figures.layer_grid(verdict)),
        bullets(lines),
        *(_compared(verdict, verdict.comparison) if verdict.comparison else []),
        "### Causes" if verdict.causes else "",
        bullets(map(problems.cause_line, problems.telling_causes(verdict)[:10])),
        table(problems.problem_grid(verdict, 25)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
