"""Reads an agent's instructions and tools from what a source says of them, and gathers each turn's into one."""

import re
from functools import lru_cache
from typing import Any

from eval_pipeline.transcript import NEW_IN_TURN, Briefing, ToolDefinition, Transcript, decode_if_json

_NAME = re.compile(r"[\w./:-]+")


def read_tool(listed: Any) -> ToolDefinition | None:
    """A name, or a definition as OpenAI, Anthropic, Bedrock, Strands or MCP writes it. None for anything else."""
    if isinstance(listed, str):
        return ToolDefinition(name=listed) if _NAME.fullmatch(listed) else None
    spec = isinstance(listed, dict) and (listed.get("function") or listed.get("toolSpec") or listed)
    # A provider's own tool, such as web search, may have only a type.
    if not isinstance(spec, dict) or not isinstance(name := spec.get("name", spec.get("type")), str):
        return None
    description = spec.get("description")
    schema = spec.get("parameters") or spec.get("input_schema") or spec.get("inputSchema")
    schema = schema.get("json", schema) if isinstance(schema, dict) else None
    return ToolDefinition(
        name=name,
        description=description if isinstance(description, str) else "",
        parameters=schema if isinstance(schema, dict) else {},
    )


@lru_cache(64)
def tools_in(text: str) -> tuple[ToolDefinition, ...]:
    """From JSON text, so that a list which comes with every turn is read once."""
    listed = decode_if_json(text)
    return tuple(filter(None, map(read_tool, listed))) if isinstance(listed, list) else ()


@lru_cache(64)
def _joined(by_turn: tuple[tuple[str, ...], ...]) -> str:
    """The first turn's instructions whole, and of a later turn's only the new lines. Trials share the result."""
    text = ""
    for number, given in enumerate(by_turn, 1):
        now = "\n\n".join(dict.fromkeys(given))
        known = set(text.splitlines())
        if number == 1:
            text = now
        elif new := [line for line in now.splitlines() if line.strip() and line not in known]:
            text += NEW_IN_TURN.format(number) + "\n".join(new)
    return text


def gather_briefings(transcript: Transcript, fallback: Briefing) -> None:
    """`fallback` gives the instructions if no turn has any, and the tools that no turn lists."""
    briefings = [turn.briefings for turn in transcript.turns]
    by_turn = tuple(tuple(each.instructions for each in turn if each.instructions) for turn in briefings)
    transcript.instructions = _joined(by_turn) or fallback.instructions
    tools = {tool.digest: tool for turn in briefings for each in turn for tool in each.tools}.values()
    names = {tool.name for tool in tools}
    transcript.tools = [*tools, *(tool for tool in fallback.tools if tool.name not in names)]
