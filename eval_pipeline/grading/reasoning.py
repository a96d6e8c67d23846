"""Layer 2 by code: signs of bad reasoning that hold for any agent."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from eval_pipeline.common.digests import digest
from eval_pipeline.common.errors import shorten
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import ToolCall, ToolDefinition, Transcript, as_text

_ID_KEY = re.compile(r"(?i:(^|_)(ids?|uuid|ref|reference|sku|vin)$)|[a-z]I[dD]s?$")
_MADE_BY_CALLER = re.compile(r"idempoten|request|trace|correlation|client|new", re.I)
_CODE = re.compile(r"(?=.*\d{3})[A-Z]{1,6}[-_]?\d[A-Z\d-]{2,}")
_SCHEMA_BOUND = re.compile(r"min|max|exclusiveM|multipleOf")


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar in a JSON value, with the nearest key above it."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from leaves(child, name)
    elif isinstance(value, list):
        for child in value:
            yield from leaves(child, key)
    else:
        yield key, value


class LoopGrader(SecretBlindGrader):
    """No call is made three times in one turn with the same arguments and the same outcome."""

    metric = "tool_selection"

    def __init__(self, max_repeats: int = 2) -> None:
        super().__init__()
        self.max_repeats = max_repeats

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for number, turn in enumerate(transcript.turns, 1):
            if len(turn.tool_calls) > self.max_repeats:
                seen: Counter[str] = Counter()
                for call in (each for each in turn.tool_calls if not each.nested):
                    seen[key := digest(call)] += 1
                    if seen[key] == self.max_repeats + 1:
                        yield f"turn {number}: repeated {shorten(str(call))} {seen[key]} times to the same effect"


def _is_identifier(key: str, value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int) or _MADE_BY_CALLER.search(key):
        return False
    text = str(value)
    if not 3 <= len(text) <= 128 or " " in text:
        return False
    # A plain word under an id key is more often a constant from the tool's description.
    return bool(_CODE.fullmatch(text) or (_ID_KEY.search(key) and not (text.isalpha() and text.islower())))


def identifiers(call: ToolCall) -> list[tuple[str, str]]:
    """The arguments that name a record, with their keys."""
    return [(key, str(value)) for key, value in leaves(call.args) if _is_identifier(key, value)]


def _was_seen(identifier: str, known: list[str]) -> bool:
    # People type "ab 123" for "AB-123", but "AB-12" is not found in "AB-123".
    parts = re.findall(r"[^\W\d_]+|\d+", identifier.lower())
    if not parts:
        return True
    pattern = r"[\W_]{0,2}".join(map(re.escape, parts))
    pattern = (r"(?<!\d)" if parts[0].isdigit() else "") + pattern + (r"(?!\d)" if parts[-1].isdigit() else "")
    return any(parts[-1] in text and re.search(pattern, text) for text in known)


def _told_by(tool: ToolDefinition) -> str:
    """A schema's bounds are left out, since they name no record."""
    values = (str(value) for key, value in leaves(tool.parameters) if not _SCHEMA_BOUND.match(key))
    return "\n;\n".join([tool.description, *values]).lower()


def _was_briefed(identifier: str, transcript: Transcript, turn: int) -> bool:
    """Asked last, as the text is long and most identifiers come from the conversation."""
    return _was_seen(identifier, [transcript.instructions_by(turn).lower()]) or _was_seen(
        identifier, [_told_by(tool) for tool in transcript.tools]
    )


class GroundedArgumentsGrader(SecretBlindGrader):
    """Every identifier passed to a tool came from the user, the context, an earlier result or the agent's briefing."""

    metric = "hallucination"

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        known: list[str] = []
        unread: list[Any] = [case.context]
        for number, turn in enumerate(transcript.turns, 1):
            unread.append(turn.input)
            for step, call in enumerate(turn.tool_calls, 1):
                unread += [turn.answer] if turn.answer and step == turn.calls_before_answer + 1 else []
                # A nested agent has instructions of its own, which are not seen here.
                for key, value in [] if call.nested else identifiers(call):
                    known += [as_text(source).lower() for source in unread]
                    unread.clear()
                    if not _was_seen(value, known) and not _was_briefed(value, transcript, number - 1):
                        yield f"turn {number}, call {step}: {call.name}.{key} = {value!r} came from nowhere"
                unread += [call.result, call.error]
            unread += [turn.answer] if turn.answer else []
