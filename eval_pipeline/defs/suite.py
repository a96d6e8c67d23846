"""What an evaluation starts from: the cases and the judge's calibration."""

from collections import Counter
from typing import Any

import dagster as dg

from eval_pipeline.defs.resources import Evals
from eval_pipeline.people import current_user
from eval_pipeline.reporting import markdown
from eval_pipeline.reporting.judges import calibration_grid, judge_audit_grid, judge_audit_lines
from eval_pipeline.reporting.reviews import audit_grid, audit_lines
from eval_pipeline.review.audit import audit_suite
from eval_pipeline.review.judge_audit import audit_judge
from eval_pipeline.review.label_sheets import record_sheet


@dg.asset(group_name="evaluation", kinds={"yaml"})
def case_suite(evals: Evals) -> dg.MaterializeResult[Any]:
    """The approved cases, validated."""
    categories = Counter(str(case.category) for case in evals.suite)
    return dg.MaterializeResult(metadata={"dagster/row_count": len(evals.suite), **categories})


@dg.asset_check(asset=case_suite)
def catches_mutants(evals: Evals) -> dg.AssetCheckResult:
    """The cases notice at least 95% of faults put into passing transcripts."""
    audit = audit_suite(evals.participants, evals.store, evals.suite)
    findings = f"{markdown.table(audit_grid(audit))}\n\n{markdown.bullets(audit_lines(audit))}"
    return dg.AssetCheckResult(
        passed=audit.passed,
        severity=dg.AssetCheckSeverity.WARN,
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


@dg.asset(group_name="evaluation")
def judge_calibration(config: Labels, evals: Evals) -> dg.MaterializeResult[Any]:
    """What people's labels have shown of the configured judge."""
    metadata: dict[str, Any] = {}
    if config.path:
        result = record_sheet(evals, evals.project.resolve(config.path), config.by or current_user())
        metadata = {
            "kappa": result.kappa,
            "judges": dg.MetadataValue.md(markdown.table(calibration_grid(result))),
            "calibration": dg.MetadataValue.json(result.model_dump(mode="json")),
        }
    return dg.MaterializeResult(metadata=metadata | {"status": evals.judge_record.status() or "no judge"})


@dg.op
def plant_faults(evals: Evals) -> dg.Output[None]:
    audit = audit_judge(evals)
    findings = f"{markdown.table(judge_audit_grid(audit))}\n\n{markdown.bullets(judge_audit_lines(audit))}"
    return dg.Output(
        None, metadata={"findings": dg.MetadataValue.md(findings), "audit": dg.MetadataValue.json(audit.model_dump())}
    )


@dg.job(executor_def=dg.in_process_executor)
def judge_audit() -> None:
    """Puts planted faults to the judge, and adds what it caught to its record."""
    plant_faults()
