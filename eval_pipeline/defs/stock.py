"""The worked example's stock and index. Defined only when the config has `inventory`."""

import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from eval_pipeline.config.inventory import InventoryConfig
from eval_pipeline.defs.logs import tell
from eval_pipeline.defs.resources import Evals
from eval_pipeline.reporting.markdown import bullets


def stock_assets(config: InventoryConfig) -> list[dg.AssetsDefinition]:
    @dg.asset(group_name="stock", kinds={"parquet"})
    def vehicle_inventory(context: dg.AssetExecutionContext, evals: Evals) -> dg.MaterializeResult[Any]:
        """The auction's vehicles: generated, or read from your own listings."""
        from eval_pipeline.dealer_search.inventory import refresh_inventory

        inventory = refresh_inventory(evals.project, evals.config.inventory or config, evals.store)
        for note in inventory.notes:
            tell(context, note)
        if unusable := inventory.unusable:
            tell(context, f"Unusable listings left out: {len(unusable):,}. The first: {unusable[0]}.")
        return dg.MaterializeResult(
            metadata={
                "dagster/row_count": inventory.vehicles,
                "unusable rows": len(unusable),
                "unusable": dg.MetadataValue.md(bullets(unusable[:200])),
            }
        )

    @dg.asset(
        group_name="stock",
        deps=[vehicle_inventory],
        kinds={"lancedb"},
        freshness_policy=dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=config.max_age_hours + 1)),
        check_specs=[
            dg.AssetCheckSpec("row_count", asset="vehicle_index", blocking=True),
            # It does not block, so that stale stock ends in a verdict from the domain layer.
            dg.AssetCheckSpec("freshness", asset="vehicle_index"),
        ],
    )
    def vehicle_index(evals: Evals) -> Iterator[Any]:
        """A LanceDB table with vector, full-text and scalar search."""
        from eval_pipeline.dealer_search.indexing import refresh_index
        from eval_pipeline.dealer_search.inventory import latest_inventory
        from eval_pipeline.dealer_search.stock import stock_for

        inventory, settings = latest_inventory(evals.store), evals.config.inventory or config
        snapshot, embedded = refresh_index(inventory, settings, evals.store)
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
            check_name="freshness", passed=age <= settings.max_age_hours, metadata={"age (hours)": age}
        )

    return [vehicle_inventory, vehicle_index]
