"""The commands that start a project and open its UI."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.cli.options import ConfigPath


def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    example: Annotated[str, typer.Option(help="support or dealer-search.")] = "support",
) -> None:
    """Write a small working project."""
    from eval_pipeline.reporting.console import say
    from eval_pipeline.starters import write_starter

    say(f"Wrote {', '.join(write_starter(folder, example))}.")
    say(f"Next: {'' if folder == Path() else f'cd {folder}, then '}eval-pipeline gate")


def ui(config: ConfigPath = None, port: Annotated[int, typer.Option(help="On 127.0.0.1.")] = 3000) -> None:
    """Open the Dagster UI, with its schedules and sensors."""
    from eval_pipeline.config.project import CONFIG_VARIABLE, load_project
    from eval_pipeline.defs.instance import dagster_home

    project = load_project(config)
    os.environ.update({CONFIG_VARIABLE: str(project.path), "DAGSTER_HOME": str(dagster_home(project.folder))})
    os.chdir(project.folder)
    command = ["-m", "dagster", "dev", "-m", "eval_pipeline.definitions", "--host", "127.0.0.1", "--port", str(port)]
    # Dagster treats SIGTERM as it does SIGINT, which a script's background job ignores.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execv(sys.executable, [sys.executable, *command])
