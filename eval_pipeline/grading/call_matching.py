"""Pairs expected tool calls with actual ones, one to one, by the best assignment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from eval_pipeline.calls.names import is_among, is_call_to
from eval_pipeline.reading.matchers import mismatches
from eval_pipeline.suite.expectations import Expect, ExpectedCall
from eval_pipeline.transcript import ToolCall


@dataclass(frozen=True)
class Matching:
    pairs: dict[int, int]
    """The position of each expected call that was made, and of the call that made it."""
    missing: list[int]
    """Positions of the expected calls that nothing matched, and that may not be left out."""
    unmatched: list[int]
    """Positions of the actual calls left over."""
    extra: list[int]
    """Those left over with no excuse."""


def wrong_arguments(expect: Expect, wanted: ExpectedCall, call: ToolCall) -> list[str]:
    return list(mismatches(wanted.args, call.args, wanted.exact_args or expect.exact_args))


def is_attempt_at(wanted: ExpectedCall, call: ToolCall) -> bool:
    """The right tool, with the right outcome. An optional call that fails is as good as left out."""
    outcome_fits = bool(call.error) == wanted.error or (wanted.optional and not wanted.error)
    return outcome_fits and is_call_to(call, wanted.name)


def _fits(expect: Expect, calls: Sequence[ToolCall], by_name_only: bool) -> list[list[bool]]:
    return [
        [is_attempt_at(wanted, call) and (by_name_only or not wrong_arguments(expect, wanted, call)) for call in calls]
        for wanted in expect.tools or []
    ]


def _worth(call: ToolCall) -> int:
    """A nested call needs no match, so the agent's own comes first. Then a success comes before a failure."""
    return 4 - 2 * call.nested - bool(call.error)


def _assign(wanted: Sequence[ExpectedCall], calls: Sequence[ToolCall], fits: list[list[bool]]) -> dict[int, int]:
    """As many required calls as can be, and then the optional ones."""
    choices = [[position for position, fit in enumerate(row) if fit] for row in fits]
    pairs = {at: max(options, key=lambda each: _worth(calls[each])) for at, options in enumerate(choices) if options}
    if len(set(pairs.values())) == len(pairs):
        return pairs
    from scipy.optimize import linear_sum_assignment

    worth = [
        [fit * (_worth(call) + (not each.optional)) for fit, call in zip(row, calls, strict=True)]
        for each, row in zip(wanted, fits, strict=True)
    ]
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return {int(row): int(column) for row, column in zip(rows, columns, strict=True) if fits[row][column]}


def match_calls(
    expect: Expect, calls: Sequence[ToolCall], allowed: Collection[str], *, by_name_only: bool = False
) -> Matching:
    wanted, fits = expect.tools or [], _fits(expect, calls, by_name_only)
    pairs = _assign(wanted, calls, fits)
    taken = set(pairs.values())
    last_success = {call.name: position for position, call in enumerate(calls) if not call.error}
    unmatched = [position for position in range(len(calls)) if position not in taken]

    def excused(position: int) -> bool:
        call = calls[position]
        retried = last_success.get(call.name, -1) > position
        meant_to_fail = any(each.error and row[position] for each, row in zip(wanted, fits, strict=True))
        return (bool(call.error) and (retried or meant_to_fail)) or call.nested or is_among(call, allowed)

    missing = [at for at, each in enumerate(wanted) if at not in pairs and not each.optional]
    return Matching(pairs, missing, unmatched, [position for position in unmatched if not excused(position)])


def first_out_of_order(expect: Expect, calls: Sequence[ToolCall], allowed: Collection[str] = ()) -> int | None:
    """The first expected call that has no place in order. An optional one needs a place if it was made.

    Taking the earliest fit each time finds an ordered matching whenever there is one.
    """
    wanted, fits = expect.tools or [], _fits(expect, calls, by_name_only=False)
    optional = [at for at, each in enumerate(wanted) if each.optional]
    for at in optional:
        # A call that is allowed anyway, or is as good as left out, neither needs a place nor fills one.
        fits[at] = [
            fit and bool(call.error) == wanted[at].error and not is_among(call, allowed)
            for fit, call in zip(fits[at], calls, strict=True)
        ]
    made = _assign(wanted, calls, fits) if optional else {}
    needing_a_place = sum(at in made for at in optional)
    # By how many optional calls have been placed, the earliest position reached.
    reached = {0: 0}
    for at, row in enumerate(fits):
        placed = {
            count + wanted[at].optional: row.index(True, position) + 1
            for count, position in reached.items()
            if True in row[position:]
        }
        if wanted[at].optional:
            placed = {
                count: min(each[count] for each in (placed, reached) if count in each) for count in placed | reached
            }
        if not (reached := placed):
            return at
    return None if max(reached) >= needing_a_place else next(at for at in optional if at in made)
