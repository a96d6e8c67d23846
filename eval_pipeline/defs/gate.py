"""The verdict, its report, and the checks that stop a release."""

import base64
from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_pipeline.config.layers import LAYER_NAMES
from eval_pipeline.defs.evaluation import layer_results
from eval_pipeline.defs.resources import CANDIDATES, Context
from eval_pipeline.defs.run_plans import evaluation_of, run_plan
from eval_pipeline.defs.steps import Result, candidate_check, step
from eval_pipeline.evaluation.conclusion import REPORT, conclude, shown_for_candidate
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.reporting import checks, figures, headlines, markdown
from eval_pipeline.reporting.html import curves_svg, render_report
from eval_pipeline.reporting.report_server import report_url
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.rollout.releases import record_gate

_CHECKS = {name: f"Passes if the {name.replace('_', ' ')} layer clears its bars." for name in LAYER_NAMES} | {
    "safety": "Passes if nothing is vetoed.",
    "completeness": "Passes if the evidence is whole enough to release on.",
}


def report_link(workspace: Workspace, decided: Verdict) -> dict[str, Any]:
    return {"report": dg.MetadataValue.url(report_url(workspace.project, decided.evaluation))}


@step(group_name="evaluation", partitions_def=CANDIDATES, deps=[each.asset for each in layer_results])
def verdict(context: Context, workspace: Workspace) -> Iterator[Result]:
    """Pass, fail or inconclusive, from the grades alone. Its plots follow whole runs from candidate to candidate."""
    evaluation = evaluation_of(context, workspace)
    if run_plan(context, workspace).stands:
        decided = evaluation.required_verdict()
    else:
        decided = conclude(evaluation, workspace.judge_record, workspace.config.rollout)
    words = f"{decided.verdict}{', partial' * decided.partial}"
    context.instance.add_run_tags(context.run.run_id, {"verdict": words})
    table = dg.MetadataValue.md(markdown.table(figures.layer_grid(decided)))
    metadata = {"verdict": headlines.headline(decided), "layers": table, **report_link(workspace, decided)}
    yield dg.MaterializeResult(metadata=metadata | checks.plotted(decided))


@step(group_name="evaluation", partitions_def=CANDIDATES, deps=[verdict.asset], kinds={"html"})
def evaluation_report(context: Context, workspace: Workspace) -> Iterator[Result]:
    """One self-contained HTML file with every transcript. The link works while `eval-pipeline ui` is up."""
    evaluation = evaluation_of(context, workspace)
    decided = evaluation.required_verdict()
    workspace.store.write_bytes(evaluation.key(REPORT), render_report(evaluation, decided).encode())
    yield dg.MaterializeResult(
        metadata=report_link(workspace, decided) | {"file": dg.MetadataValue.path(decided.report)}
    )


@step(
    group_name="evaluation",
    partitions_def=CANDIDATES,
    deps=[verdict.asset, evaluation_report.asset],
    output_required=False,
    # Every layer has one, so that turning a layer on changes no definition.
    check_specs=[candidate_check(name, "pass_k_gate", description) for name, description in _CHECKS.items()],
)
def pass_k_gate(context: Context, workspace: Workspace) -> Iterator[Result]:
    """Stage 1: every layer clears its threshold, nothing is vetoed, and the evidence is complete."""
    own = evaluation_of(context, workspace).required_verdict()
    if not run_plan(context, workspace).stands:
        record_gate(Ledger(workspace.store), own)
    decided = shown_for_candidate(workspace.store, own)
    plot = base64.b64encode(curves_svg(decided).encode()).decode()
    metadata = {
        "verdict": headlines.headline(decided),
        **report_link(workspace, decided),
        "summary": dg.MetadataValue.md(markdown.summary(decided)),
        "pass^k curves": dg.MetadataValue.md(f"![pass^k](data:image/svg+xml;base64,{plot})"),
        **checks.plotted(decided),
    }
    findings = checks.gate_checks(decided)
    # Dagster shows a partition in green once it is materialized, whatever its checks say.
    if all(each.passed for each in findings):
        yield dg.MaterializeResult(metadata=metadata)
    else:
        yield dg.AssetObservation("pass_k_gate", partition=decided.candidate, metadata=metadata)
    for each in findings:
        yield dg.AssetCheckResult(
            check_name=each.name, passed=each.passed, description=each.description, metadata=each.figures
        )
