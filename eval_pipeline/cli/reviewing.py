"""The commands that look into evaluations, the suite and the judge."""

from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.cli.options import ConfigPath, JsonFile, launcher_at, workspace_at, write_file
from eval_pipeline.errors import InputError

Reference = Annotated[str, typer.Argument(help="A label, candidate or evaluation id.")]
Chosen = Annotated[str, typer.Option("--evaluation", help="A label, candidate or evaluation id.")]


def compare(before: Reference, after: Reference, config: ConfigPath = None, json: JsonFile = None) -> None:
    """Compare two evaluations, case by case."""
    from eval_pipeline.evaluation import conclusion
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.reporting import console, figures, terminal

    store = workspace_at(config).store
    old, new = find_evaluation(store, before), find_evaluation(store, after)
    comparison = conclusion.compare(old, new)
    write_file(json, comparison.model_dump_json(indent=1))
    terminal.show_comparison(comparison)
    if verdict := new.verdict():
        console.say_each(figures.strength(verdict), "dim")


def audit(config: ConfigPath = None, json: JsonFile = None) -> None:
    """Find the faults that the suite would miss."""
    from eval_pipeline.reporting.console import say_each, show_grid
    from eval_pipeline.reporting.reviews import audit_grid, audit_lines
    from eval_pipeline.review.audit import Audit

    [check] = launcher_at(config).run("suite_audit").get_asset_check_evaluations()
    result = Audit.model_validate(check.metadata["audit"].value)
    write_file(json, result.model_dump_json(indent=1))
    show_grid(audit_grid(result))
    say_each(audit_lines(result))
    raise typer.Exit(3 if result.catch_rate is None else 0 if result.passed else 1)


def export(
    file: Annotated[Path, typer.Argument(help="A .parquet or .csv file.")],
    evaluation: Chosen = "latest",
    config: ConfigPath = None,
) -> None:
    """Write an evaluation's results, one row to a trial."""
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.reporting.console import say
    from eval_pipeline.reporting.export import export_trials

    say(f"Wrote {export_trials(find_evaluation(workspace_at(config).store, evaluation), file):,} trials to {file}.")


def calibrate(
    labels: Annotated[Path, typer.Argument(help="A CSV or xlsx sheet.")],
    export: Annotated[bool, typer.Option("--export", help="Write a blind sheet there, for people to label.")] = False,
    size: Annotated[int, typer.Option(min=1, help="Rows to export.")] = 200,
    evaluation: Chosen = "latest",
    record: Annotated[
        bool, typer.Option("--record", help="Count a human/judge sheet as the configured judge's.")
    ] = False,
    min_kappa: Annotated[float | None, typer.Option(min=0, max=1, help="judge.min_kappa, or 0.6.")] = None,
    config: ConfigPath = None,
    json: JsonFile = None,
) -> None:
    """Measure how well a judge agrees with people."""
    from eval_pipeline.config.project import find_config
    from eval_pipeline.evaluation import calibration
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.reporting.console import say, say_each, show_grid
    from eval_pipeline.reporting.reviews import calibration_grid

    workspace = workspace_at(config) if config or export or record or find_config().exists() else None
    if export and workspace:
        if labels.suffix.lower() != ".csv":
            raise InputError(f"{labels}: the sheet is written as CSV, so name a .csv file.")
        rows = calibration.export_sheet(find_evaluation(workspace.store, evaluation), labels, size)
        say(f"Wrote {rows} rows. Fill in `human` with pass or fail, then run `eval-pipeline calibrate {labels}`.")
        return
    judge = workspace.config.judge if workspace else None
    bar = min_kappa if min_kappa is not None else judge.min_kappa if judge else 0.6
    result = calibration.calibrate(labels, workspace.store if workspace else None, bar)
    if record or result.judge_digest:
        launcher_at(config).run("calibrate_judge", config={"judge_calibration": {"path": str(labels.absolute())}})
    write_file(json, result.model_dump_json(indent=1))
    show_grid(calibration_grid(result))
    say_each(result.disagreements[:20], "dim")
    say(f"Disagreements: {len(result.disagreements):,}, all in --json. Rows lacking a label: {result.skipped:,}.")
    say(f"{'PASS' if result.passed else 'FAIL'}: kappa must be at least {bar:g} for each judge.", "bold")
    raise typer.Exit(0 if result.passed else 1)
