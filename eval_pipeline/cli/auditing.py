"""The command that audits the suite or the judge."""

from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.cli.options import ConfigPath, JsonFile, launcher_at, write_file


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
