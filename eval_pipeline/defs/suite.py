"""What an evaluation starts from: the cases and the judge's calibration."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_pipeline.common.people import current_user
from eval_pipeline.defs.resources import Context, WorkspaceParam
from eval_pipeline.defs.steps import Result, step
from eval_pipeline.defs.tables import table_options
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.reporting import frames, markdown
from eval_pipeline.reporting.judges import calibration_grid, judge_audit_grid, judge_audit_lines
from eval_pipeline.reporting.reviews import audit_grid, audit_lines
from eval_pipeline.review.audit import audit_suite
from eval_pipeline.review.judge_audit import audit_judge
from eval_pipeline.review.label_sheets import record_sheet


@step(group_name="evaluation", kinds={"yaml"}, **table_options(frames.CaseRow))
def case_suite(context: Context, workspace: Workspace) -> Iterator[Result]:
    """The approved cases, validated."""
    categories = Counter(str(case.category) for case in workspace.suite)
    yield dg.MaterializeResult(value=None, metadata={"dagster/row_count": len(workspace.suite), **categories})


@dg.asset_check(asset=case_suite.asset)
def catches_mutants(eval_workspace: WorkspaceParam) -> dg.AssetCheckResult:
    """The cases notice at least 95% of faults put into passing transcripts."""
    audit = audit_suite(eval_workspace.participants, eval_workspace.store, eval_workspace.suite)
    findings = f"{markdown.table(audit_grid(audit))}\n\n{markdown.bullets(audit_lines(audit))}"
    return dg.AssetCheckResult(
        passed=audit.passed,
        severity=dg.AssetCheckSeverity.WARN,
        description=markdown.bullets(audit_lines(audit)[:3]),
        metadata={
            "catch rate": audit.catch_rate,
            "findings": dg.MetadataValue.md(findings),
            "audit": dg.MetadataValue.json(audit.model_dump()),
        },
    )


class Labels(dg.Config):
    path: str | None = None
    """A labelled sheet to record against the configured judge."""
    by: str | None = None
    """Who labelled it."""


def calibration(workspace: Workspace, labels: Labels) -> dg.MaterializeResult[Any]:
    metadata: dict[str, Any] = {}
    if labels.path:
        result = record_sheet(workspace, workspace.project.resolve(labels.path), labels.by or current_user())
        metadata = {
            "kappa": result.kappa,
            "judges": dg.MetadataValue.md(markdown.table(calibration_grid(result))),
            "calibration": dg.MetadataValue.json(result.model_dump(mode="json")),
        }
    return dg.MaterializeResult(metadata=metadata | {"status": workspace.judge_record.status() or "no judge"})


@dg.asset(group_name="evaluation")
def judge_calibration(config: Labels, eval_workspace: WorkspaceParam) -> dg.MaterializeResult[Any]:
    """What people's labels have shown of the configured judge."""
    return calibration(eval_workspace, config)


@dg.op
def plant_faults(eval_workspace: WorkspaceParam) -> dg.Output[None]:
    audit = audit_judge(eval_workspace)
    findings = f"{markdown.table(judge_audit_grid(audit))}\n\n{markdown.bullets(judge_audit_lines(audit))}"
    return dg.Output(
        None, metadata={"findings": dg.MetadataValue.md(findings), "audit": dg.MetadataValue.json(audit.model_dump())}
    )


@dg.job(executor_def=dg.in_process_executor)
def judge_audit() -> None:
    """Puts planted faults to the judge, and adds what it caught to its record."""
    plant_faults()
