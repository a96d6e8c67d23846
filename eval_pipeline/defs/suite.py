"""What an evaluation starts from: the cases and the judge's calibration."""

from collections import Counter
from typing import Any

import dagster as dg

from eval_pipeline.defs.resources import Evals
from eval_pipeline.evaluation.calibration import calibrate_project, calibration_status
from eval_pipeline.reporting import markdown
from eval_pipeline.reporting.reviews import audit_grid, audit_lines, calibration_grid
from eval_pipeline.review.audit import audit_suite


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


@dg.asset(group_name="evaluation")
def judge_calibration(config: Labels, evals: Evals) -> dg.MaterializeResult[Any]:
    """Whether the configured judge agrees with people."""
    metadata: dict[str, Any] = {}
    if config.path:
        result = calibrate_project(evals.project, evals.store, evals.project.resolve(config.path))
        metadata = {"kappa": result.kappa, "judges": dg.MetadataValue.md(markdown.table(calibration_grid(result)))}
    return dg.MaterializeResult(
        metadata=metadata | {"status": calibration_status(evals.project, evals.store) or "no judge"}
    )
