"""The Dagster instance that the CLI and the UI share."""

import os
from pathlib import Path

import dagster as dg
from filelock import FileLock

from eval_pipeline.common.files import write_whole
from eval_pipeline.reading.yaml_files import dump_yaml, read_yaml

_DEFAULT_SETTINGS = Path(__file__).parents[1] / "starters" / "common" / "dagster.yaml"


def dagster_home(folder: Path) -> Path:
    """DAGSTER_HOME if it is set, else .dagster/ in the project, set up from the project's dagster.yaml."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        return Path(chosen)
    home, own = folder / ".dagster", folder / "dagster.yaml"
    settings = read_yaml(own if own.exists() else _DEFAULT_SETTINGS).value or {}
    for section in (
        settings.get("storage", {}).get("sqlite"),
        settings.get("local_artifact_storage", {}).get("config"),
    ):
        if section and isinstance(section.get("base_dir"), str):
            section["base_dir"] = str(folder / section["base_dir"])
    text, target = dump_yaml({"telemetry": {"enabled": False}} | settings), home / "dagster.yaml"
    home.mkdir(exist_ok=True)
    with FileLock(home / "setup.lock"):
        if not target.exists() or target.read_text() != text:
            write_whole(target, text.encode())
    return home


def open_instance(folder: Path) -> dg.DagsterInstance:
    home = dagster_home(folder)
    # Two first runs at once would both try to create the tables.
    with FileLock(home / "setup.lock"):
        return dg.DagsterInstance.from_config(str(home))
