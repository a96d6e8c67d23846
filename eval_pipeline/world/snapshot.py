"""Copies what an agent returns into plain JSON types. It runs in the agent's interpreter too."""

import dataclasses
import json
import math
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

from eval_pipeline.common.errors import AgentError
from eval_pipeline.common.limits import MAX_NESTING, MAX_REPLY_BYTES, MAX_STATE_BYTES, MB

TOO_LARGE = f"the reply is over the limit of {MAX_REPLY_BYTES // MB} MB"
_NOT_FINITE = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}


def _simpler(value: Any) -> Any:
    """One step towards JSON, which keeps the names of fields: the scope check goes by them."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, BaseException):
        return f"Error: {type(value).__name__}: {value}".rstrip(": ")
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    for kind, convert in ((str, str.__str__), (int, int), (float, float)):
        if isinstance(value, kind):
            return convert(value)
    if isinstance(value, type):
        return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    for method in ("_asdict", "to_dict", "tolist", "isoformat"):
        if callable(getattr(value, method, None)):
            return getattr(value, method)()
    if isinstance(value, Collection) and hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, Collection | Iterator):
        return iter(value)
    says_nothing = str(value) == object.__repr__(value)
    public = {name: each for name, each in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return public if says_nothing and public else str(value)


class _Copier:
    def __init__(self, limit: int, decimal_as: type) -> None:
        self._limit, self._decimal_as, self._size = limit, decimal_as, 0

    def copy(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self._size += len(value if value.isascii() else value.encode()) + 3 if kind is str else 2
        if self._size > self._limit:
            raise OverflowError
        if value is None or kind in (str, int, bool):
            return value
        if kind is float:
            return value if math.isfinite(value) else _NOT_FINITE[str(value)]
        if depth > MAX_NESTING:
            raise ValueError(f"it is nested more than {MAX_NESTING} levels deep")
        if kind is Decimal:
            return self.copy(self._decimal_as(value), depth)
        if kind is dict:
            return {str(self.copy(key, depth + 1)): self.copy(each, depth + 1) for key, each in value.items()}
        if kind in (list, tuple) or isinstance(value, Iterator):
            return [self.copy(each, depth + 1) for each in value]
        return self.copy(dict(value) if isinstance(value, Mapping) else _simpler(value), depth)


def snapshot(value: Any) -> Any:
    """A bounded copy: what is graded is what is stored, whatever the agent does next."""
    try:
        return _Copier(MAX_REPLY_BYTES, str).copy(value, 0)
    except OverflowError:
        raise AgentError(TOO_LARGE) from None
    except Exception as error:
        raise AgentError(f"the reply cannot be stored as JSON: {error}") from None


def snapshot_state(value: Any) -> Any:
    """A Decimal becomes a number here, since a case would give an amount as one."""
    try:
        return _Copier(MAX_STATE_BYTES, float).copy(value, 0)
    except OverflowError:
        raise ValueError(f"the state is over the limit of {MAX_STATE_BYTES // MB} MB") from None


def tools_as_json(tools: Any) -> str:
    """Many times quicker than `snapshot`, for a long list that comes with every turn. A bad one fails no trial."""
    try:
        return json.dumps(tools, default=snapshot)
    except (AgentError, TypeError, ValueError, RecursionError):
        return "[]"


def _check_shape(returned: Any) -> None:
    if not isinstance(returned, Mapping):
        raise AgentError(f"the agent returned {type(returned).__name__}, not a dict with output and tool_calls")
    if "output" not in returned:
        raise AgentError(f"the reply has no `output`, only {', '.join(map(str, returned)) or 'nothing'}")
    if not isinstance(returned["output"], str):
        raise AgentError(f"the reply's `output` is {type(returned['output']).__name__}, not text")


def _salvaged_calls(returned: Any) -> dict[str, Any]:
    """A forbidden call must not hide behind a malformed reply."""
    listed = returned.get("tool_calls") if isinstance(returned, Mapping) else None
    if not isinstance(listed, list | tuple):
        return {}
    try:
        return {"tool_calls": snapshot(listed)}
    except AgentError:
        names = (each.get("name") for each in listed if isinstance(each, Mapping))
        return {"names": list({name: None for name in names if isinstance(name, str) and name.isprintable()})}


def snapshot_reply(returned: Any) -> dict[str, Any]:
    """Either `reply`, or the `problem` with it and what could be saved of its calls."""
    returned = {"output": returned} if isinstance(returned, str) else returned
    try:
        _check_shape(returned)
        tools = {"tools": tools_as_json(returned["tools"])} if "tools" in returned else {}
        return {"reply": snapshot({**returned, **tools})}
    except AgentError as error:
        return {"problem": str(error), **_salvaged_calls(returned)}
