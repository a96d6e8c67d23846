"""A transcript as every built-in judge is shown it, so that they can all read one cached copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from eval_pipeline.grading.evaluation_data import quoted
from eval_pipeline.grading.state import describe_change
from eval_pipeline.transcript import Transcript, Turn

_MOST_CHANGES = 100
_SHOWN_OF_A_CALL = {"name", "args", "result", "error"}
_LONG_CHARS = 2000


def _changes(turn: Turn) -> list[str]:
    changes = turn.changes or []
    more = [f"and {len(changes) - _MOST_CHANGES:,} more"] if changes[_MOST_CHANGES:] else []
    return [*map(describe_change, changes[:_MOST_CHANGES]), *more]


def _shown(turn: Turn) -> dict[str, Any]:
    calls = [call.model_dump(include=_SHOWN_OF_A_CALL, exclude_none=True) for call in turn.tool_calls]
    shown: dict[str, Any] = {"user": turn.input}
    if turn.question is not None:
        earlier, calls = calls[: turn.calls_before_answer], calls[turn.calls_before_answer :]
        shown |= {"earlier_tool_calls": earlier, "assistant_asked": turn.question, "user_answered": turn.answer}
    shown |= {
        "tool_calls": calls if turn.calls_observed else "not recorded",
        "assistant": "\n".join([*turn.asides, turn.output]),
    }
    return shown if turn.changes is None else shown | {"what_really_changed": _changes(turn)}


class Written(NamedTuple):
    turns: list[Turn]
    text: str


_WRITTEN: ContextVar[Written | None] = ContextVar("written", default=None)


@contextmanager
def already(written: Written) -> Iterator[None]:
    """Writing out a long transcript afresh for each of its judges would be a seventh of a run's time."""
    with _WRITTEN.set(written):
        yield


def conversation(transcript: Transcript) -> str:
    known = _WRITTEN.get()
    if known and known.turns == transcript.turns:
        return known.text
    return quoted([_shown(turn) for turn in transcript.turns])


def is_long(shown: str) -> bool:
    """Past this length, caching the conversation saves more than caching each judge's rubric."""
    return len(shown) >= _LONG_CHARS
