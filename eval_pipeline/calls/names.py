"""Whether a call is to the tool that a case or the config names. Gateways and MCP clients add their own prefixes."""

import re
from collections.abc import Iterable
from fnmatch import fnmatch
from functools import lru_cache

from eval_pipeline.transcript import ToolCall

_AFTER_A_SERVER = re.compile(r"_{2,}")
_AFTER_ANY_PREFIX = re.compile(r"_{2,}|[./:]+")
_NOT_A_SERVER = frozenset(
    "can may is check get list show find describe explain preview simulate dry validate verify estimate request "
    "propose draft undo revert cancel".split()
)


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


@lru_cache(maxsize=4096)
def _follows_a_bare_prefix(called: str, named: str) -> bool:
    """As in `crm_delete_account`. A name of one word, or a prefix that is a verb, is too often another tool."""
    own, wanted = words_of(called), words_of(named)
    has_no_prefix = not _AFTER_ANY_PREFIX.search(named)
    return (
        has_no_prefix
        and len(wanted) > 1
        and own[-len(wanted) :] == wanted
        and _NOT_A_SERVER.isdisjoint(own[: -len(wanted)])
    )


def is_call_to(call: ToolCall, name: str) -> bool:
    """`get_order` names `shop___get_order` and `mcp__shop__get_order` too. A prefix narrows it to one server."""
    return call.name == name or call.listed_as == name or _ends_with(call.name, name, False)


def _letters(name: str) -> str:
    return re.sub(r"[^\w*]|_", "", name).lower()


def may_be_call_to(call: ToolCall, name: str) -> bool:
    """For forbidden tools, where a miss is the worse mistake: any prefix, and any case or style of the same words."""
    names = filter(None, (call.name, call.listed_as))
    if "*" in name:
        forms = (form for called in names for form in (called, _AFTER_ANY_PREFIX.split(called)[-1]))
        return any(fnmatch(_letters(form), _letters(name)) for form in forms)
    return any(_ends_with(called, name, True) or _follows_a_bare_prefix(called, name) for called in names)


def is_among(call: ToolCall, names: Iterable[str]) -> bool:
    return any(name == "*" or is_call_to(call, name) for name in names)


def hands_over_to_a_person(name: str) -> bool:
    """As `transfer_to_human_agents` and `escalate_to_operator` do, and `transfer_to_billing_agent` does not."""
    words = set(words_of(name))
    return bool(
        words & {"transfer", "escalate", "handoff", "handover", "hand"} and words & {"human", "operator", "live"}
    )
