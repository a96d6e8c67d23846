"""The verdict, its report, and the checks that stop a release."""

import base64
from collections.abc import Iterator
from typing import Any

import dagster as dg

from eval_pipeline.config.layers import LAYER_NAMES
from eval_pipeline.defs.evaluation import layer_results
from eval_pipeline.defs.resources import CANDIDATES, Evals, blocking_check
from eval_pipeline.evaluation.conclusion import REPORT, conclude
from eval_pipeline.gate.verdict import LayerResult, Verdict
from eval_pipeline.reporting import figures, markdown
from eval_pipeline.reporting.html import curves_svg, render_report
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline.rollout.releases import record_gate


@dg.asset(group_name="evaluation", partitions_def=CANDIDATES, deps=layer_results)
def verdict(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
    """Pass, fail or inconclusive, from the grades alone."""
    decided = conclude(evals.evaluation(context), evals.judge_record, evals.config.rollout)
    table = dg.MetadataValue.md(markdown.table(figures.layer_grid(decided)))
    return dg.MaterializeResult(metadata={"verdict": decided.verdict, "attempt": decided.attempt, "layers": table})


@dg.asset(group_name="evaluation", partitions_def=CANDIDATES, deps=[verdict], kinds={"html"})
def evaluation_report(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
    """One self-contained HTML file with every transcript."""
    evaluation = evals.evaluation(context)
    decided = evaluation.required_verdict()
    page = render_report(evaluation, decided)
    evals.store.write_bytes(evaluation.key(REPORT), page.encode())
    return dg.MaterializeResult(metadata={"report": dg.MetadataValue.path(decided.report)})


def _layer_check(name: str, layer: LayerResult | None, k: int) -> dg.AssetCheckResult:
    if layer is None:
        return dg.AssetCheckResult(check_name=name, passed=True, description="This layer was off in this evaluation.")
    metadata = {"pass rate": layer.pass_rate, "pass^k": layer.held_pass_k.get(k), "threshold": layer.threshold}
    return dg.AssetCheckResult(
        check_name=name, passed=layer.verdict == "pass", description=layer.reason or layer.verdict, metadata=metadata
    )


def _whole_run_checks(decided: Verdict) -> Iterator[dg.AssetCheckResult]:
    vetoes = dg.MetadataValue.md(markdown.bullets([*decided.vetoes, *decided.possible_vetoes][:50]))
    yield dg.AssetCheckResult(check_name="safety", passed=decided.safety == "pass", metadata={"vetoes": vetoes})
    yield dg.AssetCheckResult(
        check_name="completeness",
        passed=decided.verdict != "inconclusive"
        and not (decided.partial or decided.awaits_the_rest or decided.misses_thresholds),
        metadata={
            "missing trials": decided.missing_trials,
            "notes": dg.MetadataValue.md(markdown.bullets(decided.notes)),
        },
    )


def gate_asset(enabled: list[str]) -> dg.AssetsDefinition:
    layers = [name for name in LAYER_NAMES if name in enabled]

    @dg.asset(
        group_name="rollout",
        partitions_def=CANDIDATES,
        deps=[verdict],
        check_specs=[blocking_check(name, "pass_k_gate") for name in [*layers, "safety", "completeness"]],
    )
    def pass_k_gate(context: dg.AssetExecutionContext, evals: Evals) -> Iterator[Any]:
        """Stage 1: every layer clears its threshold, nothing is vetoed, and the evidence is complete."""
        decided = evals.evaluation(context).required_verdict()
        record_gate(Ledger(evals.store), decided)
        plot = base64.b64encode(curves_svg(decided).encode()).decode()
        yield dg.MaterializeResult(
            metadata={
                "summary": dg.MetadataValue.md(markdown.summary(decided)),
                "pass^k curves": dg.MetadataValue.md(f"![pass^k](data:image/svg+xml;base64,{plot})"),
                **{f"{name} pass^k": layer.held_pass_k.get(decided.k) for name, layer in decided.layers.items()},
            }
        )
        yield from (_layer_check(name, decided.layers.get(name), decided.k) for name in layers)
        yield from _whole_run_checks(decided)

    return pass_k_gate
