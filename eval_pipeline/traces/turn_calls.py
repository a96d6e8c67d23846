"""A turn's tool calls, each once, from the tools' own spans and from the messages of models."""

from dataclasses import dataclass
from typing import Any

from eval_pipeline.calls.failures import reported_error
from eval_pipeline.traces.span_tree import overlap
from eval_pipeline.traces.trace_records import CallOutcome, CallRequest, Content, combined
from eval_pipeline.traces.turn_spans import PlacedSpan
from eval_pipeline.transcript import ToolCall

_HAND_OVER = "transfer_to_"


@dataclass(slots=True)
class _Sightings:
    """All that was seen of one call."""

    name: str
    id: str
    place: PlacedSpan
    """The tool's span, or else the span whose messages have the call."""
    spans: list[PlacedSpan]
    request: CallRequest | None = None
    outcome: CallOutcome | None = None

    @property
    def args(self) -> Any:
        known = [each.content.args for each in self.spans if each.content and each.content.args is not None]
        known += [self.request.args] if self.request and self.request.args is not None else []
        return next((each for each in known if isinstance(each, dict)), known[0] if known else None)


def _is_same_call(seen: _Sightings, span: PlacedSpan) -> bool:
    """Seen by a second instrumentation. Ids alone do not tell, since models reuse them."""
    record, args = span.record, span.content and span.content.args
    if seen.name != record.name or any(each.record.scope == record.scope for each in seen.spans):
        return False
    if seen.id and record.call_id:
        return seen.id == record.call_id and overlap(seen.place.record, record)
    is_alike = args is None or seen.args is None or args == seen.args
    return span.is_inside(seen.place) or (is_alike and overlap(seen.place.record, record))


def _best_match(request: CallRequest, candidates: list[_Sightings]) -> _Sightings | None:
    """By id, or else by name, and among those by arguments if it can."""
    same_id = [each for each in candidates if request.id and each.id == request.id]
    named = [each for each in same_id if each.name == request.name] or [
        each for each in candidates if each.name == request.name and not (each.id and request.id)
    ]
    # A tool's span may have a server's prefix, or a title, in place of the name that the model used.
    named = named or [each for each in same_id if each.spans and not each.request and each.args in (None, request.args)]
    # OpenAI's history gives a call the id of its item, which is not that of the call.
    named = named or [
        each for each in candidates if request.recalled and (each.name, each.args) == (request.name, request.args)
    ]
    return next((each for each in named if each.args == request.args), named[0] if named else None)


def _add_requests(calls: list[_Sightings], speakers: list[PlacedSpan]) -> None:
    """A model's request is a call of its own only if no tool's span answers it."""
    for span in speakers:
        for request in span.content.requests if span.content and span.record.kind == "chat" else ():
            if request.recalled:
                continue
            if not (call := _best_match(request, [each for each in calls if not each.request])):
                calls.append(call := _Sightings(request.name, request.id, span, []))
            call.request, call.id = request, call.id or request.id


def _add_repeated_requests(calls: list[_Sightings], speakers: list[PlacedSpan], earlier: set[tuple[str, str]]) -> None:
    """Those in a history or in an agent's own account, which are new only if nothing else has them."""
    for span in speakers:
        free = list(calls)
        for request in span.content.requests if span.content else ():
            if span.record.kind == "chat" and not request.recalled:
                continue
            # A history lists calls in order, which saves searching a long one.
            if call := free[0] if free and _is_asked_by(free[0], request) else _best_match(request, free):
                del free[next(at for at, each in enumerate(free) if each is call)]
                call.request, call.id = call.request or request, call.id or request.id
            elif not request.recalled or (request.id, request.name) not in earlier:
                calls.append(_Sightings(request.name, request.id, span, [], request))


def _is_asked_by(call: _Sightings, request: CallRequest) -> bool:
    return (call.id, call.name, call.args) == (request.id, request.name, request.args)


def _add_outcomes(calls: list[_Sightings], speakers: list[PlacedSpan]) -> None:
    for span in speakers:
        waiting = [each for each in calls if each.place.nested == span.nested]
        for outcome in span.content.outcomes if span.content else ():
            for at, call in enumerate(waiting):
                if call.id == outcome.id if call.id and outcome.id else outcome.name in ("", call.name):
                    call.outcome = call.outcome or outcome
                    del waiting[at]
                    break


def _agent_of(span: PlacedSpan) -> str | None:
    """The nearest agent's name. Inside a tool that has no agent's span, the name of what the tool ran, or its own."""
    below = None
    for each in [span.record] if span.record.kind == "agent" else span.ancestors:
        if each.kind == "agent":
            return each.name or None
        if each.kind == "tool":
            return below or each.name
        below = each.name or below
    return None


def _tool_call(seen: _Sightings, has_hand_over: bool, problems: list[str]) -> ToolCall:
    contents = [each.content for each in seen.spans if each.content]
    content, args, outcome = combined(contents) if contents else Content(), seen.args, seen.outcome
    if args is None and content.lone_argument is not None:
        args = {"input": content.lone_argument}
    if seen.spans and not contents and not (seen.request and outcome):
        problems.append(f"the content of a call to {seen.name} is missing")
    elif not isinstance(args, dict) and args not in (None, "", []):
        problems.append(f"the arguments of a call to {seen.name} could not be read")
    result = outcome.result if content.result is None and outcome else content.result
    error = next((each.record.error for each in seen.spans if each.record.error), None)
    hands_over = seen.place.record.hands_over if seen.spans else has_hand_over and seen.name.startswith(_HAND_OVER)
    call = ToolCall(
        name=seen.name,
        args=args if isinstance(args, dict) else {},
        agent=_agent_of(seen.place),
        nested=seen.place.nested or hands_over,
    )
    if seen.request and seen.request.name != seen.name:
        call.listed_as = seen.request.name
    if error or content.failed or (outcome and outcome.failed):
        call.error = reported_error({"error": True}, content.result or error or result)
    else:
        call.result = result
    return call


def calls_of(
    spans: list[PlacedSpan], speakers: list[PlacedSpan], earlier: set[tuple[str, str]], problems: list[str]
) -> list[ToolCall]:
    """`speakers` are the agents and model calls. `earlier` is as for `read_turn`."""
    calls: list[_Sightings] = []
    by_name: dict[str, list[_Sightings]] = {}
    for span in spans:
        if span.record.kind == "tool":
            named = by_name.setdefault(span.record.name, [])
            if seen := next((each for each in named if _is_same_call(each, span)), None):
                seen.spans.append(span)
            else:
                named.append(seen := _Sightings(span.record.name, span.record.call_id, span, [span]))
                calls.append(seen)
    if any(each.content and (each.content.requests or each.content.outcomes) for each in speakers):
        _add_requests(calls, speakers)
        _add_repeated_requests(calls, speakers, earlier)
        _add_outcomes(calls, speakers)
        calls.sort(key=_began)
    earlier.update((each.id, each.name) for each in calls if each.id)
    has_hand_over = any(each.record.hands_over for each in spans)
    return [_tool_call(each, has_hand_over, problems) for each in calls]


def _began(call: _Sightings) -> float:
    is_just_asked = not call.spans and call.request and not call.request.recalled
    return call.place.record.end if is_just_asked else call.place.record.start
