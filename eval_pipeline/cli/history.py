"""The commands that look back at evaluations."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.cli.options import Chosen, ConfigPath, JsonFile, store_at, write_file
from eval_pipeline.common.errors import PipelineError

Reference = Annotated[str, typer.Argument(help="A label, candidate or evaluation id, or a file that --json wrote.")]


def runs(limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20, config: ConfigPath = None) -> None:
    """List evaluations, newest first."""
    from eval_pipeline.evaluation.stored import evaluations
    from eval_pipeline.reporting.terminal import show_runs

    show_runs(islice(evaluations(store_at(config)), limit))


def show(
    case: Annotated[str, typer.Argument(help="A case's id.")],
    trial: Annotated[int | None, typer.Option(min=1, help="From 1. By default, the first that failed.")] = None,
    evaluation: Annotated[str | None, typer.Option(help="By default, the latest that has the case.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten tools' results.")] = False,
    config: ConfigPath = None,
) -> None:
    """Show one trial, with what was expected beside what happened."""
    from eval_pipeline.evaluation.stored import find_evaluation_of_case
    from eval_pipeline.reporting.trial_view import show_trial

    show_trial(find_evaluation_of_case(store_at(config), case, evaluation), case, trial, full)


def compare(before: Reference, after: Reference, config: ConfigPath = None, json: JsonFile = None) -> None:
    """Compare two evaluations, case by case. Exits 1 if the second is worse."""
    from eval_pipeline.evaluation.baselines import names_a_file, read_scorecard
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.gate import comparison
    from eval_pipeline.reporting.console import say
    from eval_pipeline.reporting.terminal import show_changes

    old, new = (
        read_scorecard(Path(each))
        if names_a_file(each)
        else find_evaluation(store_at(config), each).scorecard_as_decided
        for each in (before, after)
    )
    result = comparison.compare(old, new)
    write_file(json, result.model_dump_json(indent=1))
    say(f"Before: {result.before}\nAfter:  {result.after}")
    show_changes(result)
    if not result.paired:
        raise PipelineError("The two have no result for any one case, so they cannot be compared.")
    finding, code = ("WORSE", 1) if result.is_worse else ("INCONCLUSIVE", 3) if result.unsettled else ("NO WORSE", 0)
    say(f"\n{finding}, on {result.paired:,} paired cases", "bold")
    raise typer.Exit(code)


def export(
    file: Annotated[Path, typer.Argument(help="A .parquet or .csv file.")],
    evaluation: Chosen = "latest",
    config: ConfigPath = None,
) -> None:
    """Write an evaluation's results, one row to a trial."""
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.reporting.console import say
    from eval_pipeline.reporting.export import export_trials

    say(f"Wrote {export_trials(find_evaluation(store_at(config), evaluation), file):,} trials to {file}.")
