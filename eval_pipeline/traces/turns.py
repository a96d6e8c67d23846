"""Makes a turn of its spans."""

from collections.abc import Iterator
from typing import NamedTuple

from eval_pipeline.calls.briefings import tools_in
from eval_pipeline.config.models import Price
from eval_pipeline.traces.model_calls import as_one_span, model_calls, usage_of
from eval_pipeline.traces.turn_calls import calls_of
from eval_pipeline.traces.turn_spans import PlacedSpan, TurnSpans
from eval_pipeline.transcript import Briefing, Turn, as_text

NO_TURN = "the span of a turn is missing, such as one whose gen_ai.operation.name is invoke_agent"
_ANSWERING_TOOLS = ("final_answer", "final_output")
_DESCRIBED = {"tool": "a call to {}", "chat": "a model call", "agent": "an agent's span"}


class TracedTurn(NamedTuple):
    turn: Turn
    failure: str | None
    """What the agent crashed of."""
    problems: list[str]
    """What is missing of its spans and calls."""
    lacks_text: bool
    """Its prompt or its answer is missing."""


def _ending(root: PlacedSpan | None, speakers: list[PlacedSpan]) -> tuple[str | None, str | None]:
    """The answer and the failure: the root's own, or else those of the last agent or model to speak."""
    if root and (root.record.error or (root.content and root.content.answer is not None)):
        return root.content.answer if root.content else None, root.record.error
    silent_since = 0.0
    for span in sorted(speakers, key=lambda each: (-each.record.end, each.record.start)):
        answer = span.content.answer if span.content else None
        # What was said before a silent agent began is not that agent's answer.
        if span.record.end < silent_since:
            break
        if span.record.error or answer is not None or span.record.kind == "chat":
            return answer, span.record.error
        silent_since = max(silent_since, span.record.start)
    return None, None


def _briefings(speakers: list[PlacedSpan]) -> tuple[Briefing, ...]:
    """The tools of every agent, and the instructions of those that no tool ran."""
    given = dict.fromkeys(
        ("" if each.nested or each.beside else each.content.instructions or "", each.content.tool_definitions)
        for each in speakers
        if each.content and (each.content.instructions or each.content.tool_definitions)
    )
    return tuple(Briefing(instructions, tools_in(tools or "[]")) for instructions, tools in given)


def _unread(spans: list[PlacedSpan]) -> Iterator[str]:
    for span in spans:
        if part := span.record.unread or (span.content and span.content.damaged and "messages"):
            described = _DESCRIBED.get(span.record.kind, "a span").format(span.record.name or "a tool")
            yield f"the {part} of {described} could not be read"


def read_turn(spans: TurnSpans, price: Price | None, earlier: set[tuple[str, str]]) -> TracedTurn:
    """`earlier` has the id and name of each call of earlier turns, and gains this turn's."""
    calls = model_calls(spans.spans)
    agents, chats = [each for each in spans.spans if each.record.kind == "agent"], list(map(as_one_span, calls))
    own = [each for each in (*agents, *chats) if not each.nested and not each.beside]
    said = [each.content for each in own if each.content]
    prompt = next((each.prompt for each in said if each.prompt is not None), None)
    answer, failure = _ending(spans.root, own)
    problems = [NO_TURN] if spans.unfinished or not own else []
    problems += _unread(spans.spans)
    whole = spans.root.record if spans.root else None
    turn = Turn(
        input=prompt or "",
        output=answer or "",
        asides=list(dict.fromkeys(text for each in said for text in each.asides)),
        tool_calls=calls_of(spans.spans, [*chats, *agents], earlier, problems),
        latency_s=(whole.end if whole else max(each.record.end for each in spans.spans)) - spans.first.start,
        usage=usage_of(calls, agents, price),
        briefings=_briefings([*agents, *chats]),
    )
    if whole and answer is None and turn.tool_calls and (last := turn.tool_calls[-1]).name in _ANSWERING_TOOLS:
        turn.output = answer = as_text(last.args if last.result is None else last.result)
    lacks_text = not failure and (prompt is None or answer is None)
    # Until the turn has ended, something further out may yet recover from the error.
    return TracedTurn(turn, None if spans.unfinished else failure, problems, lacks_text)
