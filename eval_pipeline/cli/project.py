"""The commands that start a project and open its UI."""

import os
import signal
import subprocess
import sys
from contextlib import nullcontext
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


def _run_dagster(port: int) -> int:
    command = ["dev", "-m", "eval_pipeline.definitions", "--host", "127.0.0.1", "--port", str(port)]
    # Dagster treats SIGTERM as it does SIGINT, which a script's background job ignores.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    dagster = subprocess.Popen([sys.executable, "-m", "eval_pipeline.defs.dev_server", *command])
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: dagster.terminate())
    return dagster.wait()


def ui(config: ConfigPath = None, port: Annotated[int, typer.Option(help="On 127.0.0.1.")] = 3000) -> None:
    """Open the Dagster UI, with its schedules and sensors."""
    from eval_pipeline.config.project import CONFIG_VARIABLE, load_project
    from eval_pipeline.defs.instance import dagster_home
    from eval_pipeline.defs.resources import open_store
    from eval_pipeline.demo.setting import demo_run_last, is_the_demos, loopback_aws
    from eval_pipeline.reporting.console import say
    from eval_pipeline.reporting.report_server import report_port, serve_reports

    if not config and CONFIG_VARIABLE not in os.environ and (config := demo_run_last(Path.cwd())):
        say("This shows the demo, which ran last. For your own project, add --config eval.yaml.", "yellow")
    project = load_project(config)
    os.environ.update({CONFIG_VARIABLE: str(project.path), "DAGSTER_HOME": str(dagster_home(project.folder))})
    os.chdir(project.folder)
    try:
        serve_reports(project, open_store(project))
    except OSError as error:
        say(f"Links to reports will not open. Port {report_port(project)}: {error.strerror}.", "yellow")
    with loopback_aws() if is_the_demos(project.folder) else nullcontext():
        raise typer.Exit(_run_dagster(port))
