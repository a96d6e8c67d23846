"""What is kept of a span or log record: the same for every container and dialect."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from eval_pipeline.models.usage import Usage
from eval_pipeline.storage.store import Record

Kind = Literal["agent", "step", "tool", "chat", "content", "other"]
"""An `agent` is whatever can be a whole turn, such as a chain or a graph. A `step` only ever runs inside one.
`content` is a log record with a span's messages. `other` is any other span, or a log record with something noted."""


class CallRequest(BaseModel):
    """A tool call in a model's message."""

    id: str = ""
    name: str
    args: Any = None
    recalled: bool = False
    """It is in the history that a span repeats, so another span may have it too."""


class CallOutcome(BaseModel):
    """A tool's result in a message to a model."""

    id: str = ""
    name: str = ""
    result: Any = None
    failed: bool = False


class Content(BaseModel):
    prompt: str | None = None
    answer: str | None = None
    args: Any = None
    lone_argument: str | None = None
    """Where the instrumentation gives a tool's only argument without its name."""
    result: Any = None
    failed: bool = False
    """The result came marked as an error."""
    instructions: str | None = None
    tool_definitions: str | None = None
    """As JSON."""
    asides: tuple[str, ...] = ()
    requests: tuple[CallRequest, ...] = ()
    outcomes: tuple[CallOutcome, ...] = ()
    damaged: bool = False
    """Some of its messages could not be read."""


class TraceRecord(Record):
    kind: Kind
    trace_id: str
    span_id: str
    """With `trace_id` and `kind`, it tells one record from another."""
    parent_id: str = ""
    """For one of several log records about a span, that span."""
    parent_is_local: bool | None = None
    """If so, the parent's span is bound to follow. None where that is not known."""
    placed_by_time: bool = False
    """Its instrumentation does not give it its true parent."""
    session_id: str | None = None
    session_is_implied: bool = False
    """The id is a framework's own, which gives way to a `session.id`."""
    service: str | None = None
    scope: str = ""
    """The instrumentation that wrote it."""
    start: float = 0
    end: float
    name: str = ""
    """The tool's, the model's or the agent's."""
    call_id: str = ""
    hands_over: bool = False
    """It passes the conversation to another agent."""
    error: str | None = None
    unread: str | None = None
    """Which part of it could not be read."""
    content: Content | None = None
    usage: Usage | None = None
    context: dict[str, Any] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    tools: list[str] = Field(default_factory=list)
    noted: dict[str, Any] = Field(default_factory=dict)
    """The attributes that the reader was asked to look out for."""
    place: str = ""
    """Where its source can find it again. Whoever reads the source sets it."""
    redacted: bool = False
    """The user's own words were changed."""


def combined(contents: list[Content]) -> Content:
    """Several accounts of one span. The first to give a field counts."""
    if len(contents) == 1:
        return contents[0]
    fields = {name: value for each in reversed(contents) for name, value in each if value not in (None, (), False)}
    fields |= {"result": next((each.result for each in contents if each.result is not None), None)}
    return Content(**fields)
