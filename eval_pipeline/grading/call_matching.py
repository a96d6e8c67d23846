"""Pairs expected tool calls with actual ones, one to one, by the best assignment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from eval_pipeline.reading.matchers import mismatches
from eval_pipeline.suite.case import Expect, ExpectedCall
from eval_pipeline.transcript import ToolCall
from eval_pipeline.trials.tool_names import is_among, is_call_to


@dataclass(frozen=True)
class Matching:
    missing: list[int]
    """Positions of the expected calls that nothing matched."""
    unmatched: list[int]
    """Positions of the actual calls left over."""
    extra: list[int]
    """Those left over with no excuse."""


def wrong_arguments(expect: Expect, wanted: ExpectedCall, call: ToolCall) -> list[str]:
    return list(mismatches(wanted.args, call.args, wanted.exact_args or expect.exact_args))


def _fits(expect: Expect, calls: Sequence[ToolCall], by_name_only: bool) -> list[list[bool]]:
    return [
        [
            is_call_to(call, wanted.name)
            and not call.error
            and (by_name_only or not wrong_arguments(expect, wanted, call))
            for call in calls
        ]
        for wanted in expect.tools or []
    ]


def _assign(fits: list[list[bool]]) -> dict[int, int]:
    choices = [[position for position, fit in enumerate(row) if fit] for row in fits]
    pairs = {wanted: options[0] for wanted, options in enumerate(choices) if options}
    if len(set(pairs.values())) == len(pairs):
        return pairs
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(fits, maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if fits[row][column]}


def match_calls(
    expect: Expect, calls: Sequence[ToolCall], allowed: Collection[str], *, by_name_only: bool = False
) -> Matching:
    pairs = _assign(_fits(expect, calls, by_name_only))
    taken = set(pairs.values())
    last_success = {call.name: position for position, call in enumerate(calls) if not call.error}
    unmatched = [position for position in range(len(calls)) if position not in taken]

    def excused(position: int) -> bool:
        call = calls[position]
        retried = bool(call.error) and last_success.get(call.name, -1) > position
        return retried or call.nested or is_among(call, allowed)

    missing = [wanted for wanted in range(len(expect.tools or [])) if wanted not in pairs]
    return Matching(missing, unmatched, [position for position in unmatched if not excused(position)])


def first_out_of_order(expect: Expect, calls: Sequence[ToolCall]) -> int | None:
    """Taking the earliest fit each time finds an ordered matching whenever there is one."""
    position = 0
    for wanted, row in enumerate(_fits(expect, calls, by_name_only=False)):
        if True not in row[position:]:
            return wanted
        position = row.index(True, position) + 1
    return None
