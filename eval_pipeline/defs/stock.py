"""The worked example's stock and index. Defined only when the config has `inventory`."""

import time
from collections.abc import Iterator
from datetime import timedelta

import dagster as dg

from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import Context
from eval_pipeline.defs.steps import Result, Step, step
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.reporting.markdown import bullets


def stock_steps(config: InventoryConfig) -> list[Step]:
    @step(group_name="stock", kinds={"parquet"})
    def vehicle_inventory(context: Context, workspace: Workspace) -> Iterator[Result]:
        """The auction's vehicles: generated, or read from your own listings."""
        from eval_pipeline.dealer_search.inventory import refresh_inventory

        inventory = refresh_inventory(workspace.project, workspace.config.inventory or config, workspace.store)
        for note in inventory.notes:
            tell(context, note)
        if unusable := inventory.unusable:
            tell(context, f"Unusable listings left out: {len(unusable):,}. The first: {unusable[0]}.")
        yield dg.MaterializeResult(
            metadata={
                "dagster/row_count": inventory.vehicles,
                "unusable rows": len(unusable),
                "unusable": dg.MetadataValue.md(bullets(unusable[:200])),
            }
        )

    @step(
        group_name="stock",
        deps=[vehicle_inventory.asset],
        kinds={"lancedb"},
        freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=config.max_age_hours + 1)),
        check_specs=[
            dg.AssetCheckSpec(
                "row_count", asset="vehicle_index", description="The index holds all the stock.", blocking=True
            ),
            # It does not block, so that stale stock ends in a verdict from the domain layer.
            dg.AssetCheckSpec("freshness", asset="vehicle_index", description="The stock is recent."),
        ],
    )
    def vehicle_index(context: Context, workspace: Workspace) -> Iterator[Result]:
        """A LanceDB table with vector, full-text and scalar search."""
        from eval_pipeline.dealer_search.indexing import refresh_index
        from eval_pipeline.dealer_search.inventory import latest_inventory
        from eval_pipeline.dealer_search.stock import stock_for

        inventory, settings = latest_inventory(workspace.store), workspace.config.inventory or config
        snapshot, embedded = refresh_index(inventory, settings, workspace.store)
        pinned = stock_for(snapshot.context).pinned
        rows, age = pinned.open().count_rows(), (time.time() - snapshot.as_of) / 3600
        yield dg.MaterializeResult(
            metadata={"dagster/row_count": rows, "embedded": embedded, "version": pinned.version}
        )
        yield dg.AssetCheckResult(
            check_name="row_count",
            passed=rows == inventory.vehicles and rows >= settings.min_rows,
            description=f"The index has {rows:,} rows of {inventory.vehicles:,}; min_rows is {settings.min_rows:,}.",
        )
        yield dg.AssetCheckResult(
            check_name="freshness",
            passed=age <= settings.max_age_hours,
            description=f"The stock is {age:.1f} hours old; max_age_hours is {settings.max_age_hours:g}.",
        )

    return [vehicle_inventory, vehicle_index]
