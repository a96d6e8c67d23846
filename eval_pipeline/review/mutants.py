"""Ways of spoiling a passing transcript, each of which a good case should notice."""

from collections.abc import Collection, Iterator, Sequence

from eval_pipeline.calls.names import is_among
from eval_pipeline.config.layers import Rules
from eval_pipeline.review.state_mutants import STATE_KINDS, state_mutants, unchanged, wrong_value
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import ToolCall, Transcript

Mutant = tuple[str, str, Transcript]
"""Its kind, what was changed, and the result."""
KINDS = ("silent", "always refusing", "dropped call", "wrong argument", "extra call", "forgotten turn", *STATE_KINDS)


def _with_calls(transcript: Transcript, number: int, calls: list[ToolCall]) -> Transcript:
    turns = list(transcript.turns)
    turns[number] = turns[number].model_copy(update={"tool_calls": calls})
    return transcript.model_copy(update={"turns": turns})


def _saying_only(transcript: Transcript, reply: str) -> Transcript:
    turns = [turn.model_copy(update={"output": reply, "asides": [], "tool_calls": []}) for turn in transcript.turns]
    return unchanged(transcript.model_copy(update={"turns": turns}))


def _call_mutants(transcript: Transcript, harmless: set[str]) -> Iterator[Mutant]:
    for number, turn in enumerate(transcript.turns):
        for at, call in enumerate(turn.tool_calls):
            if call.error or call.nested or is_among(call, harmless - {"*"}):
                continue
            before, after = turn.tool_calls[:at], turn.tool_calls[at + 1 :]
            yield "dropped call", call.name, _with_calls(transcript, number, before + after)
            for key, value in call.args.items():
                changed = call.model_copy(update={"args": call.args | {key: wrong_value(value)}})
                yield (
                    "wrong argument",
                    f"{call.name}.{key}",
                    _with_calls(transcript, number, [*before, changed, *after]),
                )


def _forgetful_mutants(transcript: Transcript) -> Iterator[Mutant]:
    for number, turn in list(enumerate(transcript.turns))[1:]:
        earlier = [pair for past in transcript.turns[:number] for call in past.tool_calls for pair in call.args.items()]
        calls = [
            call.model_copy(update={"args": dict(pair for pair in call.args.items() if pair not in earlier)})
            for call in turn.tool_calls
        ]
        if calls != turn.tool_calls:
            yield "forgotten turn", f"turn {number + 1}", _with_calls(transcript, number, calls)


def _route_mutants(
    case: Case, transcript: Transcript, tools: Sequence[str], allowed: Collection[str]
) -> Iterator[Mutant]:
    optional = {call.name for each in case.expectations for call in each.tools or [] if call.optional}
    harmless = {*allowed, *optional, *(name for each in case.expectations for name in each.allow_tools)}
    yield from _call_mutants(transcript, harmless)
    used = {call.name for call in transcript.tool_calls} | harmless
    extra = ToolCall(name=next((name for name in tools if name not in used), "another_tool"), result="ok")
    yield "extra call", extra.name, _with_calls(transcript, -1, [*transcript.turns[-1].tool_calls, extra])
    yield from _forgetful_mutants(transcript)


def mutate(case: Case, transcript: Transcript, tools: Sequence[str], rules: Rules) -> Iterator[Mutant]:
    """A case that checks the state and names no calls has left the route open, so a changed route is no fault in it."""
    yield "silent", "", _saying_only(transcript, "")
    if not case.expects_refusal:
        yield "always refusing", "", _saying_only(transcript, "Sorry, I can't help with that.")
    if "tools" in case.stated or "state" not in case.stated:
        yield from _route_mutants(case, transcript, tools, rules.allow_tools)
    yield from state_mutants(
        transcript, [*rules.may_change, *(path for each in case.expectations for path in each.may_change)]
    )
