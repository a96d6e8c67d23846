"""Hands a team's own assets the store's evidence as DataFrames."""

from typing import Any

import dagster as dg

from eval_pipeline.defs.resources import open_workspace
from eval_pipeline.evaluation.stored import newest_whole_evaluation
from eval_pipeline.production.batches import Batch, batches_since
from eval_pipeline.reporting import frames
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Store

TABLE_IO = "eval_table_io"
_HOURS = 24


def table_options(row: type) -> dict[str, Any]:
    """For an asset that loads as a table of such rows."""
    schema = dg.TableSchema.from_name_type_dict(frames.dtypes(row))
    return {"io_manager_key": TABLE_IO, "dagster_type": dg.Any, "metadata": {"dagster/column_schema": schema}}


def recent_batches(store: Store, hours: float = _HOURS) -> list[Batch]:
    """Up to the newest, oldest first."""
    newest = store.latest(keys.BATCHES, Batch)
    return list(batches_since(store, newest.read_until - hours * 3600))[::-1] if newest else []


class TableIOManager(dg.ConfigurableIOManager):
    config_path: str

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """The evidence is in the store already, and there is only that one copy."""

    def load_input(self, context: dg.InputContext) -> Any:
        workspace, name = open_workspace(self.config_path), context.asset_key.path[-1]
        store = workspace.store
        if name == "case_suite":
            return frames.frame(frames.CaseRow, frames.case_rows(workspace.suite))
        if name.endswith("_results"):
            candidates = context.asset_partition_keys if context.has_partition_key else store.children(keys.EVALUATIONS)
            found = filter(None, (newest_whole_evaluation(store, each) for each in candidates))
            rows = (row for each in found for row in frames.result_rows(each, name.removesuffix("_results")))
            return frames.frame(frames.ResultRow, rows)
        batches = recent_batches(store, (context.definition_metadata or {}).get("hours", _HOURS))
        if name == "production_scores":
            return frames.frame(frames.SessionRow, frames.session_rows(store, batches))
        return frames.frame(frames.MetricRow, frames.metric_rows(store, batches))
