"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from eval_pipeline.defs.launching import Launcher
    from eval_pipeline.evaluation.workspace import Workspace
    from eval_pipeline.storage.store import Store

ConfigPath = Annotated[Path | None, typer.Option("--config", help="The project's eval.yaml.", show_default=False)]
JsonFile = Annotated[Path | None, typer.Option("--json", help="Also write the result to this JSON file.")]
Chosen = Annotated[str, typer.Option("--evaluation", help="A label, candidate or evaluation id.")]
Hours = Annotated[float, typer.Option(min=0, help="How far back to look for the session in CloudWatch.")]
Ids = Annotated[list[str] | None, typer.Option("--id", help="Only this case. Repeat it for more.")]
Categories = Annotated[list[str] | None, typer.Option("--category", help="Only cases of this category.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Only cases with this tag.")]
ExcludedTags = Annotated[list[str] | None, typer.Option("--exclude-tag", help="No case with this tag.")]


def command_group(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def workspace_at(config: Path | None) -> Workspace:
    from eval_pipeline.config.project import load_project

    # First, so that a mistake in it is reported before Dagster has loaded.
    load_project(config)
    from eval_pipeline.defs.resources import open_workspace

    return open_workspace(config)


def store_at(config: Path | None) -> Store:
    """For a command that only reads, and so need not load Dagster."""
    from eval_pipeline.config.project import load_project
    from eval_pipeline.storage.backends import backend_at
    from eval_pipeline.storage.store import Store

    return Store(backend_at(load_project(config).store_location))


def launcher_at(config: Path | None) -> Launcher:
    workspace = workspace_at(config)
    from eval_pipeline.defs.launching import Launcher

    return Launcher(workspace)


def write_file(path: Path | None, text: str) -> None:
    from eval_pipeline.common.files import write_whole
    from eval_pipeline.reading.text import opening

    if path:
        with opening(path):
            write_whole(path, text.encode())
