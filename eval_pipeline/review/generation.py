"""Drafts cases from an agent's tools, for a person to review."""

import asyncio
import logging
from contextlib import suppress
from typing import Any, cast

from strands_evals.generators import ExperimentGenerator

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import InputError
from eval_pipeline.evaluation.stored import with_data
from eval_pipeline.evaluation.workspace import Workspace
from eval_pipeline.models.access import check_access
from eval_pipeline.models.connections import model_id
from eval_pipeline.reading.validation import validate
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Drafts
from eval_pipeline.suite.foreign.experiments import from_experiment_case
from eval_pipeline.transcript import as_json

_TASK = "Answer a user's message. expected_trajectory lists only the names of the tools to call, if any."


def generate_drafts(workspace: Workspace, count: int, topic: str) -> list[Case]:
    """There may be fewer than `count`: the library drops failed calls, and we drop repeats and unknown tools."""
    agent, model, sample = workspace.project.agent(), workspace.participants.judge_model(), workspace.suite[0]
    tools = workspace.participants.adapter(agent).profile(with_data(sample, workspace.data()).context).tools
    workspace.participants.dismiss_agents()
    if not tools:
        raise InputError(f"{workspace.project.path}: this agent's tools cannot be read. List them under agent.tools.")
    check_access("judge", model)
    # It logs a traceback for each case that fails, and the shortfall is reported anyway.
    logging.getLogger(ExperimentGenerator.__module__).disabled = True
    generator = ExperimentGenerator[str, str](str, str, include_expected_trajectory=True, model=cast(Any, model))
    experiment = asyncio.run(
        generator.from_context_async(f"The agent's tools: {as_json(tools)}", f"{_TASK} {topic}", count)
    )
    known, drafts, added = {tool["name"] for tool in tools}, Drafts(workspace.store), []
    asked = {text.casefold() for case in workspace.suite for text in case.inputs}
    for made in experiment.cases:
        written = from_experiment_case(made.model_dump()) | {
            "id": f"generated-{digest(made.input.casefold())[:10]}",
            "context": sample.context,
            "provenance": {"labelled_by": "model", "model": model_id(model)},
        }
        with suppress(InputError):
            case = validate(Case, written, "")
            usable = {call.name for call in case.expect.tools or []} <= known and made.input.casefold() not in asked
            if usable and drafts.add(case, "generated"):
                added.append(case)
    return added
