"""`eval-pipeline demo`"""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from eval_pipeline.common.errors import InputError


def demo(
    folder: Annotated[Path, typer.Option(help="Made afresh, for the demo's own project.")] = Path(".demo"),
) -> None:
    """Show a rollout and the production loop, with no AWS account."""
    if find_spec("moto") is None:
        raise InputError("The demo needs its loopback CloudWatch. Install eval-pipeline[demo].")
    from eval_pipeline.demo.setting import loopback_aws, write_demo_project
    from eval_pipeline.demo.story import tell_story

    with loopback_aws():
        tell_story(write_demo_project(folder.absolute()))
