"""Verdicts, comparisons and the list of runs in a terminal."""

import shlex
from collections.abc import Iterable
from datetime import datetime

from eval_pipeline.common.errors import shorten
from eval_pipeline.evaluation.stored import Evaluation
from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import changes, figures, headlines, problems
from eval_pipeline.reporting.console import STYLES, say, say_each, show_grid
from eval_pipeline.reporting.text import Grid

_MOST_CAUSES, _MOST_CASES, _MOST_VETOES, _WIDTH = 6, 10, 8, 400


def _show_causes(verdict: Verdict) -> None:
    for cause in problems.telling_causes(verdict)[:_MOST_CAUSES]:
        say(problems.cause_line(cause), "bold")
        say(f"  {shorten(problems.example_line(cause), _WIDTH)}")
    if hidden := len(verdict.causes[_MOST_CAUSES:]):
        say(f"The report has {hidden:,} more causes.")
    say_each(problems.shared_cause_lines(verdict), "bold")
    if telling := problems.telling_problems(verdict):
        say_each(["", *(f"{each.case_id} ({problems.standing(each)})" for each in telling[:_MOST_CASES])])
        more = f"The report has {len(telling) - _MOST_CASES:,} more. " if telling[_MOST_CASES:] else ""
        say(f"{more}To read one: eval-pipeline show {shlex.quote(telling[0].case_id)}\n", "dim")
    say_each(problems.known_failure_lines(verdict))


def show_verdict(verdict: Verdict) -> None:
    show_grid(figures.layer_grid(verdict))
    _show_causes(verdict)
    if verdict.comparison:
        say(changes.comparison_title(verdict), "bold")
        show_changes(verdict.comparison)
    blockers = [*figures.layer_reasons(verdict), *problems.first_vetoes(verdict, _MOST_VETOES)]
    say_each((shorten(line, _WIDTH) for line in blockers), "red")
    say_each(figures.judged_lines(verdict))
    say_each([*figures.measurements(verdict), *figures.strength(verdict)], "dim")
    say_each(verdict.notes, "yellow")
    headline = f"{headlines.headline(verdict)}  ({verdict.candidate}, attempt {verdict.attempt})"
    say(f"\n{headline}", f"bold {STYLES[headlines.tone(verdict)]}")
    say(f"Report: {verdict.report}")


def show_changes(comparison: Comparison) -> None:
    show_grid(changes.comparison_grid(comparison))
    say_each(changes.comparison_lines(comparison))


def _run_cells(evaluation: Evaluation) -> list[str]:
    plan, verdict = evaluation.plan, evaluation.verdict()
    kinds = {
        "regrade": plan.regraded_from,
        "recorded": plan.recorded,
        "partial": plan.partial,
        "sampled": verdict and verdict.sampled,
        "baseline": verdict and verdict.baseline,
    }
    return [
        plan.id,
        plan.candidate,
        f"{datetime.fromtimestamp(verdict.decided_at):%d %b %H:%M}" if verdict else "",
        verdict.verdict if verdict else "unfinished",
        headlines.extent(verdict) if verdict else "",
        f"{len(verdict.failing_cases):,}" if verdict else "",
        ", ".join(kind for kind, holds in kinds.items() if holds),
    ]


def show_runs(runs: Iterable[Evaluation]) -> None:
    if rows := list(map(_run_cells, runs)):
        show_grid(Grid(["Id", "Candidate", "Decided", "Verdict", "Of", "Failing", "Kind"], rows), unbroken=["Id"])
    else:
        say("The store has no evaluation. Run `eval-pipeline gate` first.")
