"""The projects that `eval-pipeline init` writes."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.files import write_whole
from eval_pipeline.config.layers import DomainLayer, Layer
from eval_pipeline.config.project import Config
from eval_pipeline.reading.text import opening
from eval_pipeline.reading.validation import suggestion
from eval_pipeline.suite.case import Case

EXAMPLES = ("support", "dealer-search")
_IGNORED = [".dagster/", ".eval-pipeline/", ".tmp_dagster_home*/"]


def json_schemas() -> dict[str, dict[str, Any]]:
    config = Config.model_json_schema()
    # A layer's default threshold is filled in before the layer is read.
    for layer in (Layer, DomainLayer):
        del config["$defs"][layer.__name__]["required"]
    cases = TypeAdapter(list[Case]).json_schema()
    # Which keys graders add is not known here. Refusing lists and text still shows most slips in a built-in key.
    cases["$defs"]["Expect"]["additionalProperties"] = {"type": ["object", "number", "boolean"]}
    return {"config": config, "cases": cases}


def _files(example: str) -> Iterator[tuple[str, str]]:
    for root in (Path(__file__).with_name("common"), Path(__file__).with_name(example)):
        for path in [*root.glob("*.yaml"), *root.glob("*.py"), *root.glob("cases/*.yaml")]:
            yield path.relative_to(root).as_posix(), path.read_text(encoding="utf-8")
    for name, schema in json_schemas().items():
        yield f"schemas/{name}.json", json.dumps(schema, indent=1) + "\n"


def write_starter(folder: Path, example: str) -> list[str]:
    """Writes all of it or nothing. A Dagster project's own settings are kept."""
    if example not in EXAMPLES:
        raise InputError(f"There is no example {example!r}. {suggestion(example, EXAMPLES)}")
    files = dict(_files(example))
    for name in [name for name in files if (folder / name).exists()]:
        if name not in ("dagster.yaml", "workspace.yaml"):
            raise InputError(f"{folder / name} already exists, so nothing was written. Name another folder.")
        del files[name]
    with opening(folder), ExitStack() as undo:
        for name, text in files.items():
            write_whole(folder / name, text.encode())
            undo.callback((folder / name).unlink)
        with (folder / ".gitignore").open("a") as ignore:
            ignore.write("\n" * bool(ignore.tell()) + "".join(f"{line}\n" for line in _IGNORED))
        undo.pop_all()
    return sorted(files)
