"""Run the gate from a script or a test, or add it to your own Dagster code location."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from eval_pipeline.common.errors import InputError, PipelineError
from eval_pipeline.config.project import load_project
from eval_pipeline.defs.assembly import build_definitions
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.resources import open_workspace
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.grading.grader import Grader
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript

__all__ = [
    "Case", "Grader", "InputError", "PipelineError", "Transcript", "Verdict", "dagster_definitions", "gate", "grade"
]  # fmt: skip


def _decide(config: str | Path | None, request: Request) -> Verdict:
    launcher = Launcher(open_workspace(config))
    with launcher.instance:
        return launcher.evaluate(request).required_verdict()


def gate(
    config: str | Path | None = None,
    *,
    candidate: str | None = None,
    variant: str | None = None,
    resume: bool = False,
    early_stop: bool = False,
    ids: Sequence[str] = (),
    categories: Sequence[str] = (),
    tags: Sequence[str] = (),
    exclude_tags: Sequence[str] = (),
    failed: bool = False,
    trials: int | None = None,
    baseline: str | Path | None = None,
    no_baseline: bool = False,
) -> Verdict:
    """Evaluate the configured agent. A failing agent is a verdict; a bad config raises InputError."""
    filters = {"ids": ids, "categories": categories, "tags": tags, "exclude_tags": exclude_tags}
    selection = {name: [values] if isinstance(values, str) else values for name, values in filters.items()}
    options = {"label": candidate, "variant": variant, "resume": resume, "early_stop": early_stop}
    scope = {
        "failed": failed,
        "trials": trials,
        "baseline": baseline and str(Path(baseline).absolute()),
        "no_baseline": no_baseline,
    }
    return _decide(config, Request.model_validate(selection | options | scope))


def grade(transcripts: str | Path, config: str | Path | None = None) -> Verdict:
    """Gate trials that were recorded elsewhere."""
    return _decide(config, Request(transcripts=str(Path(transcripts).absolute())))


def dagster_definitions(config: str | Path | None = None) -> dg.Definitions:
    """The project's assets, jobs, schedules and sensors, for `dg.Definitions.merge`."""
    return build_definitions(load_project(config))
