"""The `eval-pipeline` command, and its exit codes."""

import io
import os
import sys
import traceback
from contextlib import suppress
from typing import Annotated

import typer

from eval_pipeline.cli import auditing, cases, demo, gating, history, incidents, labelling, monitoring, project, rollout
from eval_pipeline.cli.options import command_group
from eval_pipeline.common.errors import PipelineError, disk_fault
from eval_pipeline.common.garbage_collection import collecting_rarely
from eval_pipeline.common.user_code import user_imports_undone

app = command_group(
    "Tells you whether your AI agent may ship.\n\nExit codes: 0 pass, 1 fail, 2 bad input or config, 3 no verdict."
)
for command in (
    project.init,
    gating.gate,
    gating.grade,
    gating.regrade,
    history.runs,
    history.show,
    history.compare,
    auditing.audit,
    labelling.review,
    labelling.calibrate,
    labelling.teach,
    history.export,
    monitoring.monitor,
    project.ui,
    demo.demo,
):
    app.command()(command)
app.add_typer(cases.app, name="cases")
app.add_typer(incidents.app, name="incidents")
app.add_typer(rollout.app, name="rollout")


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"eval-pipeline {version('eval-pipeline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_say_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None: ...


def run(arguments: list[str] | None = None) -> int:
    try:
        with user_imports_undone():
            app(arguments, prog_name="eval-pipeline")
    except SystemExit as done:
        return done.code if isinstance(done.code, int) else PipelineError.exit_code
    except Exception as error:
        from eval_pipeline.reporting.text import printable

        # Python's own exit code for a crash is 1, which would read as a verdict.
        known = error if isinstance(error, PipelineError) else disk_fault(error)
        with suppress(OSError):
            print(printable(f"Error: {known}" if known else traceback.format_exc()), file=sys.stderr)
        return error.exit_code if isinstance(error, PipelineError) else PipelineError.exit_code
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with collecting_rarely():
        code = run()
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # A hung grader's or request's threads would keep an ordinary exit waiting for ever.
    os._exit(code)
