"""What a judge is shown of the instructions, context and tools that the agent had."""

from typing import Any

from eval_pipeline.privacy.masking import Mask
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript


def _tools(transcript: Transcript) -> list[dict[str, Any]]:
    listed = [tool.model_dump(exclude_defaults=True) for tool in transcript.tools]
    # A list from the config may be partial, and a tool that answered must not be taken for a made-up one.
    names = {tool.name for tool in transcript.tools}
    unlisted = dict.fromkeys(call.name for call in transcript.tool_calls if not call.error and call.name not in names)
    return [*listed, *({"name": name} for name in unlisted)] if listed else []


def briefing_for_judge(case: Case, transcript: Transcript) -> dict[str, Any]:
    """Those of `instructions`, `context` and `tools` that are known, with no secret. Never the case's `setup`."""
    mask = Mask(case.context)
    parts = {
        "instructions": mask.over(transcript.instructions),
        "context": mask.context,
        "tools": mask.over(_tools(transcript)),
    }
    return {name: part for name, part in parts.items() if part}
