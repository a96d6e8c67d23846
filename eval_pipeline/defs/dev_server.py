"""`dagster dev`, without two warnings that do not apply."""

import logging
import os
import runpy
import warnings
from pathlib import Path

# `dg dev`, which it suggests in its place, is another package and has its own telemetry.
warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
if Path(os.environ["DAGSTER_HOME"]).resolve() == Path(".dagster").resolve():
    # It says that the project's dagster.yaml is ignored, but that home was made from it.
    logging.getLogger("dagster").addFilter(lambda record: "instance configuration value" not in record.getMessage())
runpy.run_module("dagster", run_name="__main__")
