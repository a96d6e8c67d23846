"""The commands with which people check a judge."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_pipeline.cli.options import Chosen, ConfigPath, JsonFile, launcher_at, workspace_at, write_file
from eval_pipeline.common.errors import InputError

if TYPE_CHECKING:
    from eval_pipeline.evaluation.measurements import Calibration
    from eval_pipeline.evaluation.workspace import Workspace
    from eval_pipeline.review.labelling import Labelling

By = Annotated[str | None, typer.Option(help="Who is labelling. By default, your user name.")]


def _labelling(workspace: Workspace, evaluation: str) -> Labelling:
    from eval_pipeline.evaluation.stored import find_evaluation
    from eval_pipeline.review.labelling import Labelling

    return Labelling(find_evaluation(workspace.store, evaluation), workspace.judge_record)


def _say_how_it_stands(labelling: Labelling) -> None:
    from eval_pipeline.reporting.console import say_each
    from eval_pipeline.reporting.judges import review_lines

    say_each(review_lines(labelling))


def review(
    evaluation: Chosen = "latest",
    by: By = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. By default, any that is free.")] = 0,
    config: ConfigPath = None,
) -> None:
    """Serve a local page for labelling judged transcripts, and for approving draft cases."""
    from eval_pipeline.common.people import current_user
    from eval_pipeline.evaluation.stored import evaluations
    from eval_pipeline.reporting.console import say
    from eval_pipeline.reporting.review_server import review_app, serve
    from eval_pipeline.review.sitting import Sitting

    workspace = workspace_at(config)
    # There may be drafts to read before there is any evaluation.
    has_one = evaluation != "latest" or next(evaluations(workspace.store), None)
    labelling = _labelling(workspace, evaluation) if has_one else None
    sitting = Sitting(labelling, by or current_user()) if labelling else None
    serve(review_app(workspace, sitting), port, lambda url: say(f"Open {url} to review. Press Ctrl-C when done."))
    if labelling and labelling.trials:
        labelling.measure_the_judge()
        _say_how_it_stands(labelling)


def _export(workspace: Workspace, evaluation: str, path: Path, size: int) -> None:
    from eval_pipeline.reporting.console import say
    from eval_pipeline.review.label_sheets import export_sheet

    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the sheet is written as CSV, so name a .csv file.")
    rows, needed = export_sheet(_labelling(workspace, evaluation), path, size)
    say(f"Wrote {rows:,} rows.{f' The verdict needs about {needed:,}.' if needed else ''}")
    say(
        "Fill in `human` from the top and leave no gap: pass, fail, or the names of the questions that fail. "
        f"Then run `eval-pipeline calibrate {path}`."
    )


def _record(path: Path, by: str | None, config: Path | None) -> Calibration:
    from eval_pipeline.evaluation.measurements import Calibration

    asked = {"judge_calibration": {"path": str(path.absolute()), "by": by}}
    [done] = (
        launcher_at(config).run("calibrate_judge", config=asked).asset_materializations_for_node("judge_calibration")
    )
    return Calibration.model_validate(done.metadata["calibration"].value)


def calibrate(
    labels: Annotated[Path, typer.Argument(help="A CSV or xlsx sheet.")],
    export: Annotated[bool, typer.Option("--export", help="Write a blind sheet there, for people to label.")] = False,
    size: Annotated[int, typer.Option(min=1, help="Rows to export.")] = 200,
    evaluation: Chosen = "latest",
    by: By = None,
    record: Annotated[
        bool, typer.Option("--record", help="Count a human/judge sheet as the configured judge's.")
    ] = False,
    min_kappa: Annotated[
        float | None, typer.Option(min=0, max=1, help="For a human/judge sheet: judge.min_kappa, or 0.6.")
    ] = None,
    config: ConfigPath = None,
    json: JsonFile = None,
) -> None:
    """Label transcripts in a sheet, and measure how well a judge agrees with people."""
    from eval_pipeline.config.project import find_config
    from eval_pipeline.reporting.console import say, say_each, show_grid
    from eval_pipeline.reporting.judges import calibration_grid
    from eval_pipeline.review import calibration
    from eval_pipeline.review.label_sheets import sheet_behind

    workspace = workspace_at(config) if config or export or record or find_config().exists() else None
    if export and workspace:
        return _export(workspace, evaluation, labels, size)
    judge, table = workspace.config.judge if workspace else None, calibration.read_labelled_table(labels)
    bar = min_kappa if min_kappa is not None else judge.min_kappa if judge else 0.6
    if sheet := workspace and sheet_behind(table, workspace.store):
        result = _record(labels, by, config)
    else:
        result = calibration.calibrate(table, workspace.store if workspace else None, bar)
        if record or result.judge_digest:
            _record(labels, by, config)
    write_file(json, result.model_dump_json(indent=1))
    show_grid(calibration_grid(result))
    say_each(result.disagreements[:20], "dim")
    say(f"Disagreements: {len(result.disagreements):,}, all in --json. Rows lacking a label: {result.skipped:,}.")
    if workspace and sheet:
        _say_how_it_stands(_labelling(workspace, sheet.evaluation))
    else:
        say(f"{'PASS' if result.passed else 'FAIL'}: kappa must be at least {bar:g} for each judge.", "bold")
    raise typer.Exit(0 if result.passed else 1)


def teach(
    file: Annotated[Path, typer.Argument(help="The YAML file to write.")] = Path("judge-examples.yaml"),
    evaluation: Chosen = "latest",
    config: ConfigPath = None,
    json: JsonFile = None,
) -> None:
    """Write overruled judgments as examples for the judge, and try them on held-out labels. It costs money."""
    from eval_pipeline.reporting.console import say_each, show_grid
    from eval_pipeline.reporting.judges import teaching_grid, teaching_lines
    from eval_pipeline.review import teaching

    workspace = workspace_at(config)
    result = teaching.teach(workspace, _labelling(workspace, evaluation), file)
    write_file(json, result.model_dump_json(indent=1))
    show_grid(teaching_grid(result))
    say_each(teaching_lines(result, file))
    raise typer.Exit({"helped": 0, "made it worse": 1}.get(result.outcome, 3))
