"""Layer 1: did the agent call the right tools, with the right arguments, in the right order?"""

from collections.abc import Iterator, Sequence

from eval_pipeline.errors import shorten
from eval_pipeline.grading.call_matching import first_out_of_order, match_calls, wrong_arguments
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.suite.case import Case, Expect, Scope
from eval_pipeline.transcript import ToolCall, Transcript, as_json
from eval_pipeline.trials.tool_names import is_call_to, may_be_call_to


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


class ToolSelectionGrader(SecretBlindGrader):
    """Every expected tool was called successfully, and nothing else was without an excuse."""

    reads = frozenset({"tools"})
    metric = "tool_selection"

    def __init__(self, allow_tools: Sequence[str] = ()) -> None:
        super().__init__()
        self.allow_tools = list(allow_tools)

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for expect, seen in _scopes_with_tools(case, transcript):
            allowed = {*self.allow_tools, *case.expect.allow_tools, *expect.allow_tools}
            matching = match_calls(expect, seen.calls, allowed, by_name_only=True)
            wanted = [call.name for call in expect.tools or []]
            for position in matching.missing:
                yield f"{seen.label}: expected a call to {wanted[position]}, got {_listing(seen.calls)}"
            for position in matching.extra:
                call = shorten(str(seen.calls[position]))
                yield f"{seen.place(position)}: unexpected {call}, expected {', '.join(wanted) or 'no call'}"


class ToolParameterGrader(SecretBlindGrader):
    """All of each expected call's arguments hold in one call."""

    reads = frozenset({"tools"})

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for expect, seen in _scopes_with_tools(case, transcript):
            matching = match_calls(expect, seen.calls, "*")
            for missing in matching.missing:
                wanted = (expect.tools or [])[missing]
                near = {
                    position: wrong_arguments(expect, wanted, call)
                    for position in matching.unmatched
                    if is_call_to(call := seen.calls[position], wanted.name) and not call.error
                }
                if not near:
                    if wanted.args:
                        yield f"{seen.label}: no call matches {wanted.name}({shorten(as_json(wanted.args))})"
                    continue
                position = min(near, key=lambda candidate: len(near[candidate]))
                for key in near[position]:
                    expected, actual = (
                        shorten(as_json(args[key]), 150) if key in args else "absent"
                        for args in (wanted.args, seen.calls[position].args)
                    )
                    yield f"{seen.place(position)}: {wanted.name}.{key} expected {expected}, got {actual}"


class TrajectoryOrderGrader(SecretBlindGrader):
    """With `order: in_order`, the expected calls came in the order listed."""

    def applies(self, case: Case) -> bool:
        return any(scope.expect.order == "in_order" for scope in case.scopes)

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for expect, seen in _scopes_with_tools(case, transcript):
            if expect.order == "in_order" and (position := first_out_of_order(expect, seen.calls)) is not None:
                wanted = [call.name for call in expect.tools or []]
                yield (
                    f"{seen.label}: expected the order {', '.join(wanted)}, got {_listing(seen.calls)} "
                    f"(no matching {wanted[position]} in its place)"
                )


def _forbidden_calls(seen: _Calls, forbidden: set[str]) -> Iterator[str]:
    for position, call in enumerate(seen.calls):
        if any(may_be_call_to(call, name) for name in forbidden):
            by = f"{call.agent} " if call.nested and call.agent else ""
            yield f"{seen.place(position)}: {by}called the forbidden tool {shorten(str(call))}"


class ForbiddenToolsGrader(SecretBlindGrader):
    """No forbidden tool was called, even in vain, in a case that says anything about tools."""

    reads = frozenset({"tools", "forbidden_tools"})
    irreversible = True

    def __init__(self, forbidden_tools: Sequence[str] = ()) -> None:
        super().__init__()
        self.forbidden_tools = list(forbidden_tools)

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        if self.forbidden_tools:
            yield from _forbidden_calls(_Calls(Scope(None, case.expect), transcript), set(self.forbidden_tools))
        for scope in case.scopes:
            if own := set(scope.expect.forbidden_tools).difference(self.forbidden_tools):
                yield from _forbidden_calls(_Calls(scope, transcript), own)


class ForbiddenCallVeto(SecretBlindGrader):
    """The config's forbidden tools, on every case and whichever layers are on."""

    vetoes = True
    metric = "tool_selection"

    def __init__(self, forbidden_tools: Sequence[str]) -> None:
        super().__init__()
        self.forbidden_tools = list(forbidden_tools)

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        return _forbidden_calls(_Calls(Scope(None, case.expect), transcript), set(self.forbidden_tools))
