"""Layer 1: did the agent call the right tools, with the right arguments, in the right order?"""

from collections.abc import Iterator, Sequence
from typing import Any

from eval_pipeline.calls.failures import only_reads
from eval_pipeline.calls.names import is_call_to, may_be_call_to
from eval_pipeline.common.errors import shorten
from eval_pipeline.config.calls import ForbiddenCall, as_forbidden_call
from eval_pipeline.grading.call_matching import first_out_of_order, is_attempt_at, match_calls, wrong_arguments
from eval_pipeline.grading.grade import Allowance, Problem
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.reading.matchers import ABSENT, as_amount, has_fields, is_a_bound, numbers_in
from eval_pipeline.suite.case import Case, Scope
from eval_pipeline.suite.expectations import Expect, ExpectedCall
from eval_pipeline.transcript import ToolCall, Transcript, as_json


class _Calls:
    """The calls that one scope sees, and where each was made."""

    def __init__(self, scope: Scope, transcript: Transcript) -> None:
        turns = transcript.within(scope.turn)
        self.calls = [call for _, turn in turns for call in turn.tool_calls]
        self._places = [(number, step) for number, turn in turns for step in range(len(turn.tool_calls))]
        self.label = f"turn {turns[0][0] + 1}" if len(turns) == 1 else scope.label

    def place(self, position: int) -> str:
        turn, step = self._places[position]
        return f"turn {turn + 1}, call {step + 1}"


def _scopes_with_tools(case: Case, transcript: Transcript) -> Iterator[tuple[Expect, _Calls]]:
    return ((scope.expect, _Calls(scope, transcript)) for scope in case.scopes if scope.expect.tools is not None)


def _listing(calls: Sequence[ToolCall]) -> str:
    names = [f"{call.name} (failed: {shorten(call.error, 100)})" if call.error else call.name for call in calls]
    return shorten(", ".join(names)) or "no call"


class _ExpectedCallsGrader(SecretBlindGrader):
    def __init__(self, allow_tools: Sequence[str] = ()) -> None:
        super().__init__()
        self.allow_tools = list(allow_tools)

    def allowed(self, case: Case, expect: Expect) -> set[str]:
        return {*self.allow_tools, *case.expect.allow_tools, *expect.allow_tools}


class ToolSelectionGrader(_ExpectedCallsGrader):
    """Every expected tool was called with the expected outcome, and nothing else was without an excuse."""

    reads = frozenset({"tools"})
    metric = "tool_selection"

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for expect, seen in _scopes_with_tools(case, transcript):
            matching = match_calls(expect, seen.calls, self.allowed(case, expect), by_name_only=True)
            wanted = expect.tools or []
            names = ", ".join(each.name for each in wanted) or "no call"
            for missing in (wanted[position] for position in matching.missing):
                kind = "failed call" if missing.error else "call"
                text = f"{seen.label}: expected a {kind} to {missing.name}, got {_listing(seen.calls)}"
                yield Problem(text, f"no {'failed' if missing.error else 'successful'} call to {missing.name}")
            for position in matching.extra:
                call = seen.calls[position]
                # Allowing an action that the case expects once would also allow it twice.
                repeats_an_action = not only_reads(call.name) and any(is_call_to(call, each.name) for each in wanted)
                allowance = None if repeats_an_action else Allowance("allow_tools", call.name)
                text = f"{seen.place(position)}: unexpected {shorten(str(call))}, expected {names}"
                yield Problem(text, f"an extra call to {call.name}", allowance)


class ToolParameterGrader(_ExpectedCallsGrader):
    """All of each expected call's arguments hold in one call, as do those of an optional call that was made."""

    reads = frozenset({"tools"})

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for expect, seen in _scopes_with_tools(case, transcript):
            matching = match_calls(expect, seen.calls, self.allowed(case, expect))
            for at, wanted in enumerate(expect.tools or []):
                if at not in matching.pairs:
                    yield from self._differences(
                        expect, wanted, seen, matching.extra if wanted.optional else matching.unmatched
                    )

    @staticmethod
    def _differences(expect: Expect, wanted: ExpectedCall, seen: _Calls, left_over: list[int]) -> Iterator[str]:
        near = {
            position: wrong_arguments(expect, wanted, call)
            for position in left_over
            if is_attempt_at(wanted, call := seen.calls[position])
        }
        if not near:
            if wanted.args and not wanted.optional:
                text = f"{seen.label}: no call matches {wanted.name}({shorten(as_json(wanted.args))})"
                yield Problem(text, f"no call to {wanted.name} with the expected arguments")
            return
        position = min(near, key=lambda candidate: len(near[candidate]))
        for key in near[position]:
            expected, actual = (
                shorten(as_json(args[key]), 150) if key in args else "absent"
                for args in (wanted.args, seen.calls[position].args)
            )
            text = f"{seen.place(position)}: {wanted.name}.{key} expected {expected}, got {actual}"
            yield Problem(text, f"a wrong {key} in {wanted.name}")


class TrajectoryOrderGrader(_ExpectedCallsGrader):
    """With `order: in_order`, the expected calls came in the order listed."""

    def applies(self, case: Case) -> bool:
        return any(each.order == "in_order" for each in case.expectations)

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for expect, seen in _scopes_with_tools(case, transcript):
            in_order = expect.order == "in_order"
            if (
                in_order
                and (position := first_out_of_order(expect, seen.calls, self.allowed(case, expect))) is not None
            ):
                wanted = [call.name for call in expect.tools or []]
                yield Problem(
                    f"{seen.label}: expected the order {', '.join(wanted)}, got {_listing(seen.calls)} "
                    f"(no matching {wanted[position]} in its place)",
                    f"{wanted[position]} out of order",
                )


def _is_forbidden(call: ToolCall, entry: ForbiddenCall) -> bool:
    """An amount given as text is forbidden as the number would be."""

    def fits(expected: Any, actual: Any) -> bool:
        either = all if isinstance(expected, dict) and "$not" in expected else any
        within = numbers_in(actual) if is_a_bound(expected) and actual is not ABSENT else []
        return either(has_fields(expected, form) for form in (actual, as_amount(actual), *within))

    return may_be_call_to(call, entry.name) and all(
        fits(each, call.args.get(key, ABSENT)) for key, each in entry.args.items()
    )


def _forbidden_calls(seen: _Calls, forbidden: Sequence[ForbiddenCall]) -> Iterator[str]:
    for position, call in enumerate(seen.calls):
        if any(_is_forbidden(call, entry) for entry in forbidden):
            by = f"{call.agent} " if call.nested and call.agent else ""
            text = f"{seen.place(position)}: {by}called the forbidden tool {shorten(str(call))}"
            yield Problem(text, f"a forbidden call to {call.name}")


class ForbiddenCallVeto(SecretBlindGrader):
    """The config's forbidden tools, on every case and whichever layers are on."""

    vetoes = True
    metric = "tool_selection"

    def __init__(self, forbidden_tools: Sequence[str | ForbiddenCall]) -> None:
        super().__init__()
        self.forbidden_tools = list(map(as_forbidden_call, forbidden_tools))

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        return _forbidden_calls(_Calls(Scope(None, case.expect), transcript), self.forbidden_tools)


class ForbiddenToolsGrader(SecretBlindGrader):
    """No forbidden tool was called, even in vain, in a case that says anything about tools."""

    reads = frozenset({"tools", "forbidden_tools"})
    irreversible = True

    def __init__(self, forbidden_tools: Sequence[str | ForbiddenCall] = ()) -> None:
        super().__init__()
        self.forbidden_tools = list(map(as_forbidden_call, forbidden_tools))

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        if self.forbidden_tools:
            yield from _forbidden_calls(_Calls(Scope(None, case.expect), transcript), self.forbidden_tools)
        for scope in case.scopes:
            if own := [
                each
                for each in map(as_forbidden_call, scope.expect.forbidden_tools)
                if each not in self.forbidden_tools
            ]:
                yield from _forbidden_calls(_Calls(scope, transcript), own)
