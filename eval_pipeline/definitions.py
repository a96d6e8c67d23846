"""The code location that workspace.yaml names."""

import dagster as dg

from eval_pipeline.api import dagster_definitions


@dg.definitions
def defs() -> dg.Definitions:
    return dg.Definitions.merge(dagster_definitions(), dg.Definitions(executor=dg.in_process_executor))
