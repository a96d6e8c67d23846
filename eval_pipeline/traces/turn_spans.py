"""Sorts a session's spans into turns. A turn is an outermost agent span, or failing that a trace's model calls."""

from dataclasses import dataclass, field

from eval_pipeline.traces.span_tree import SpanTree, encloses, overlap
from eval_pipeline.traces.trace_records import Content, TraceRecord


@dataclass(slots=True)
class PlacedSpan:
    record: TraceRecord
    content: Content | None
    ancestors: list[TraceRecord]
    """Nearest first."""
    nested: bool
    """It ran inside a tool."""
    beside: bool = False
    """It ran outside the agent, as a check of the input or the writing of a title does."""

    def is_inside(self, other: PlacedSpan) -> bool:
        return any(each is other.record for each in self.ancestors)


@dataclass(slots=True)
class TurnSpans:
    root: PlacedSpan | None
    spans: list[PlacedSpan] = field(default_factory=list)
    """Agents, model calls, tool calls and hand-overs, the root among them."""
    unfinished: bool = False

    @property
    def first(self) -> TraceRecord:
        return (self.root or self.spans[0]).record


def _awaits_its_turn(tree: SpanTree, span: PlacedSpan, settled: bool) -> bool:
    """For a span that no agent's encloses: whether such a span is still to come, or was lost."""
    top = span.ancestors[-1] if span.ancestors else span.record
    if not tree.lacks_parent(top):
        return False
    if top.kind == "step":
        return True
    return not settled and (top.parent_is_local if top.parent_is_local is not None else top.kind != "other")


def _place_strays(tree: SpanTree, strays: list[PlacedSpan], turns: list[TurnSpans], settled: bool) -> None:
    unfinished = any(_awaits_its_turn(tree, each, settled and not turns) for each in strays)
    if not turns:
        turns.append(TurnSpans(None, strays, unfinished))
        return
    for stray in strays:
        turn = next((each for each in reversed(turns) if each.first.start <= stray.record.start), turns[0])
        turn.spans.append(stray)
        turn.unfinished |= unfinished or (stray.record.kind == "tool" and not stray.ancestors)
        stray.beside = True


def _turns_of_trace(records: list[TraceRecord], settled: bool) -> list[TurnSpans]:
    tree = SpanTree(records)
    turns: list[TurnSpans] = []
    by_root: dict[str, TurnSpans] = {}
    inner: list[tuple[PlacedSpan, TraceRecord | None]] = []
    for record in tree.spans:
        if record.kind in ("other", "step") and not record.hands_over:
            continue
        above = tree.ancestors(record)
        span = PlacedSpan(record, tree.content(record), above, any(each.kind == "tool" for each in above))
        outermost = next((each for each in reversed(above) if each.kind in ("agent", "tool")), None)
        if record.kind != "agent" or outermost:
            inner.append((span, outermost))
            continue
        # A gateway's span and the agent's own may be cousins.
        if not turns or not encloses(turns[-1].first, record):
            turns.append(TurnSpans(span))
        by_root[record.span_id] = turns[-1]
        turns[-1].spans.append(span)
        if above and above[-1].kind == "step":
            turns[-1].unfinished |= tree.lacks_parent(above[-1])
        elif not settled:
            turns[-1].unfinished |= bool(record.parent_is_local) and tree.lacks_parent(record)
    strays: list[PlacedSpan] = []
    for span, outermost in inner:
        turn = by_root.get(outermost.span_id) if outermost else None
        (turn.spans if turn else strays).append(span)
    if strays:
        _place_strays(tree, strays, turns, settled)
    if turns and tree.lacks_a_call():
        turns[-1].unfinished = True
    return turns


def _continues(earlier: TurnSpans, later: TurnSpans) -> bool:
    """Whether two traces are of one turn: from two instrumentations, or from model calls that no span encloses."""
    if earlier.root and later.root:
        return (
            earlier.first.scope != later.first.scope
            and overlap(earlier.first, later.first)
            and _prompts_agree(earlier, later)
        )
    if earlier.root or later.root:
        return bool(earlier.root) and not later.unfinished and encloses(earlier.first, later.first)
    said = [each.content for each in earlier.spans if each.record.kind == "chat" and each.content]
    return bool(said) and said[-1].answer is None and bool(said[-1].requests) and _prompts_agree(earlier, later)


def _prompts_agree(*turns: TurnSpans) -> bool:
    asked = ([each.content.prompt for each in turn.spans if each.content and each.content.prompt] for turn in turns)
    return len({prompts[0] for prompts in asked if prompts}) < 2


def _is_side_work(turn: TurnSpans) -> bool:
    """A whole trace that has only the token counts of some model calls."""
    return not turn.unfinished and all(
        each.record.kind == "chat" and not each.content and (each.ancestors or not each.record.parent_id)
        for each in turn.spans
    )


def by_trace(records: list[TraceRecord]) -> list[list[TraceRecord]]:
    traces: dict[str, list[TraceRecord]] = {}
    for record in records:
        traces.setdefault(record.trace_id, []).append(record)
    return list(traces.values())


def sort_into_turns(traces: list[list[TraceRecord]], settled: bool) -> list[TurnSpans]:
    found = [turn for records in traces for turn in _turns_of_trace(records, settled)]
    found.sort(key=lambda turn: (turn.first.start, -turn.first.end, turn.first.trace_id))
    if any(turn.root for turn in found):
        found = [turn for turn in found if turn.root or not _is_side_work(turn)]
    turns: list[TurnSpans] = []
    for turn in found:
        if turns and _continues(turns[-1], turn):
            turns[-1].spans += turn.spans
            turns[-1].unfinished |= turn.unfinished
        else:
            turns.append(turn)
    for turn in turns:
        turn.spans.sort(key=lambda span: (span.record.start, -span.record.end))
    return turns
