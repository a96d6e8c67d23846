"""Whether a call is to the tool that a case or the config names. Gateways and MCP clients add their own prefixes."""

import re
from collections.abc import Iterable
from functools import lru_cache

from eval_pipeline.transcript import ToolCall

_AFTER_A_SERVER = re.compile(r"_{2,}")
_AFTER_ANY_PREFIX = re.compile(r"_{2,}|[./:]+")


def words_of(name: str) -> list[str]:
    """The tool's own name, without any prefix, as lower-case words."""
    own = _AFTER_ANY_PREFIX.split(name.strip("_"))[-1]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", own)]


@lru_cache(maxsize=4096)
def _ends_with(called: str, named: str, loosely: bool) -> bool:
    own, wanted = (
        [re.sub(r"[\W_]", "", part).lower() for part in _AFTER_ANY_PREFIX.split(name)]
        if loosely
        else _AFTER_A_SERVER.split(name)
        for name in (called, named)
    )
    return own[-len(wanted) :] == wanted


def is_call_to(call: ToolCall, name: str) -> bool:
    """`get_order` names `shop___get_order` and `mcp__shop__get_order` too. A prefix narrows it to one server."""
    return call.name == name or call.listed_as == name or _ends_with(call.name, name, False)


def may_be_call_to(call: ToolCall, name: str) -> bool:
    """For forbidden tools, where a miss is the worse mistake: any prefix, and any case or style of the same words."""
    return any(_ends_with(called, name, True) for called in (call.name, call.listed_as) if called)


def is_among(call: ToolCall, names: Iterable[str]) -> bool:
    return any(name == "*" or is_call_to(call, name) for name in names)
