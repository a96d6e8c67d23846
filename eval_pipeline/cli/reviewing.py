"""The commands that look into evaluations and the suite."""

from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.cli.options import Chosen, ConfigPath, JsonFile, launcher_at, workspace_at, write_file

Reference = Annotated[str, typer.Argument(help="A label, candidate or evaluation id.")]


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


def _audit_judge(config: Path | None, json: Path | None) -> None:
    from eval_pipeline.reporting.console import say_each, show_grid
    from eval_pipeline.reporting.judges import judge_audit_grid, judge_audit_lines
    from eval_pipeline.review.judge_audit import JudgeAudit

    [done] = [each for each in launcher_at(config).run("judge_audit").all_events if each.is_successful_output]
    result = JudgeAudit.model_validate(done.step_output_data.metadata["audit"].value)
    write_file(json, result.model_dump_json(indent=1))
    show_grid(judge_audit_grid(result))
    say_each(judge_audit_lines(result))
    raise typer.Exit(result.exit_code)


def audit(
    judge: Annotated[bool, typer.Option("--judge", help="Put planted faults to the judge. It costs money.")] = False,
    config: ConfigPath = None,
    json: JsonFile = None,
) -> None:
    """Find the faults that the suite, or the judge, would miss."""
    if judge:
        return _audit_judge(config, json)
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
