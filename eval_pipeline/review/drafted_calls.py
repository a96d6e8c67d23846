"""Drafts the calls to expect from trials that went well."""

import re
from collections.abc import Sequence
from typing import Any

from eval_pipeline.calls.failures import only_reads
from eval_pipeline.common.digests import digest
from eval_pipeline.reading.matchers import ABSENT
from eval_pipeline.transcript import ToolCall

_MADE_FRESH = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d.*|[0-9a-f]{8}-?([0-9a-f]{4}-?){3}[0-9a-f]{12}", re.I)
_PROSE_WORDS = 7
# Tools that work something out and touch nothing.
_SCRATCHPADS = ("think", "calculate", "calculator")


def is_incidental(value: Any) -> bool:
    """Free prose, a time or a generated id, which the next trial would give differently however right it was."""
    if isinstance(value, float) and 1e9 < value < 1e10:
        return True
    return isinstance(value, str) and (len(value.split()) >= _PROSE_WORDS or bool(_MADE_FRESH.fullmatch(value)))


def loosened(values: Sequence[Any]) -> Any:
    """The tightest matcher that all of them meet, or ABSENT if they have nothing worth asking for."""
    present = [value for value in values if value is not ABSENT]
    distinct = list({digest(value): value for value in present}.values())
    if any(map(is_incidental, present)):
        return ABSENT
    matcher: Any = {"$any_of": distinct}
    if len(distinct) == 1:
        matcher = distinct[0]
    elif all(isinstance(each, str) for each in distinct) and len({each.casefold() for each in distinct}) == 1:
        matcher = {"$ieq": distinct[0]}
    elif all(type(each) in (int, float) for each in distinct):
        matcher = {"$between": [min(distinct), max(distinct)]}
    elif len(distinct) == len(present) and all(isinstance(each, str) for each in distinct):
        return ABSENT
    return matcher if len(present) == len(values) else {"$optional": matcher}


def _is_harmless(tool: str) -> bool:
    return only_reads(tool) or tool in _SCRATCHPADS


def _likeness(first: ToolCall, second: ToolCall) -> int:
    return sum(second.args.get(key, ABSENT) == value for key, value in first.args.items())


def _lined_up(trials: list[list[ToolCall]]) -> list[list[ToolCall]]:
    """One tool's calls in groups, with at most one of each trial to a group, and the most alike together."""
    from scipy.optimize import linear_sum_assignment

    longest, *others = sorted(trials, key=len, reverse=True)
    groups = [[call] for call in longest]
    for calls in filter(None, others):
        likeness = [[max(_likeness(call, each) for each in group) for group in groups] for call in calls]
        for call, group in zip(*linear_sum_assignment(likeness, maximize=True), strict=True):
            groups[group].append(calls[call])
    return groups


def _expected_call(group: list[ToolCall], optional: bool) -> dict[str, Any]:
    keys = dict.fromkeys(key for call in group for key in call.args if not key.startswith("$"))
    args = {key: loosened([call.args.get(key, ABSENT) for call in group]) for key in keys}
    args = {key: value for key, value in args.items() if value is not ABSENT}
    return {"name": group[0].name, "args": args, "optional": optional, "error": bool(group[0].error)}


def _expected_calls(trials: list[list[ToolCall]]) -> list[dict[str, Any]]:
    expected = []
    for name, failed in dict.fromkeys((call.name, bool(call.error)) for calls in trials for call in calls):
        made = [[call for call in calls if (call.name, bool(call.error)) == (name, failed)] for calls in trials]
        for group in _lined_up(made):
            by_all = len(group) == len(trials)
            # One trial cannot show that a lookup is needed, and `allow_tools` admits those that are not.
            if not _is_harmless(name) or (by_all and trials[1:] and name not in _SCRATCHPADS):
                expected.append(_expected_call(group, optional=not by_all))
            elif name not in [each["name"] for each in expected]:
                expected.append({"name": name, "optional": True})
    return expected


def _that_count(calls: list[ToolCall]) -> list[ToolCall]:
    """Not a nested agent's, nor a failure that was then put right, nor a lookup that is repeated."""
    own = [call for call in calls if not call.nested]
    last_success = {call.name: at for at, call in enumerate(own) if not call.error}
    kept = [call for at, call in enumerate(own) if not call.error or last_success.get(call.name, -1) < at]
    return list(
        {str(call) if _is_harmless(call.name) or call.error else at: call for at, call in enumerate(kept)}.values()
    )


def draft_calls(trials: list[list[ToolCall]], known_tools: Sequence[str]) -> dict[str, Any]:
    """What all did is required, and what only some did is optional. Lookups may be repeated or added.

    Where each trial acted and no action was common to all, the routes become alternatives, or doing nothing would pass.
    """
    trials = [_that_count(calls) for calls in trials]
    seen = {call.name for calls in trials for call in calls}
    harmless = {"allow_tools": sorted(filter(_is_harmless, {*seen, *known_tools}))} if seen else {}
    actions = [
        frozenset(call.name for call in calls if not call.error and not _is_harmless(call.name)) for calls in trials
    ]
    if all(actions) and not frozenset.intersection(*actions):
        routes: dict[frozenset[str], list[list[ToolCall]]] = {}
        for calls, taken in zip(trials, actions, strict=True):
            routes.setdefault(taken, []).append(calls)
        return {"any_of": [{"tools": _expected_calls(each)} for each in routes.values()], **harmless}
    return {"tools": _expected_calls(trials), **harmless}
