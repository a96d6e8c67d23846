"""A `python` agent's calls and tokens, from the spans of its own instrumentation."""

from typing import Any

from eval_pipeline.config.models import Price
from eval_pipeline.models.usage import total_usage
from eval_pipeline.traces.reading import records_in
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline.traces.turn_spans import by_trace, sort_into_turns
from eval_pipeline.traces.turns import read_turn
from eval_pipeline.transcript import Turn

_NO_SPANS = (
    "no span of an agent, a model call or a tool arrived. With `tool_calls_from: spans`, turn on the framework's "
    "OpenTelemetry instrumentation as the agent is imported, and let it sample every trace"
)
_NO_MESSAGES = "its spans are of model calls alone, and lack their messages"
_STRAY = "a span of a tool or a model belonged to no trial, as when it runs in a thread that was started on import"


class TracedCalls:
    """One trial's."""

    def __init__(self, price: Price | None) -> None:
        self._price = price
        self._records: dict[tuple[str, str], TraceRecord] = {}
        self._problems: list[str] = []
        self._earlier_calls: set[tuple[str, str]] = set()
        self.problem: str | None = None
        """Why the calls of some turn were not observed."""

    def take(self, span: Any) -> None:
        for trace_record in records_in(span, "a span", self._problems.append):
            self._records[trace_record.trace_id, trace_record.span_id] = trace_record

    def take_stray(self, span: Any) -> None:
        records = records_in(span, "a span", self._problems.append)
        if any(each.kind == "tool" or (each.content and each.content.requests) for each in records):
            self._problems.append(_STRAY)

    def record(self, turn: Turn) -> None:
        """Gives the turn all that has come since the last, however many times the agent ran its framework."""
        found = sort_into_turns(by_trace(list(self._records.values())), settled=True)
        runs = [read_turn(spans, self._price, self._earlier_calls) for spans in found]
        problems = self._problems + ([] if runs else [_NO_SPANS])
        for spans, run in zip(found, runs, strict=True):
            has_only_chats = all(each.record.kind == "chat" for each in spans.spans)
            is_mute = has_only_chats and run.lacks_text and not run.turn.tool_calls
            problems += [_NO_MESSAGES] if is_mute else run.problems
        calls = [call for run in runs for call in run.turn.tool_calls]
        traced_names = {call.name for call in calls}
        turn.tool_calls = calls + [call for call in turn.tool_calls if call.name not in traced_names]
        turn.calls_observed = not problems
        turn.asides += [aside for run in runs for aside in run.turn.asides]
        turn.briefings += tuple(briefing for run in runs for briefing in run.turn.briefings)
        if not turn.usage and (usages := [run.turn.usage for run in runs if run.turn.usage]):
            turn.usage = total_usage(usages)
        self.problem = self.problem or next(iter(problems), None)
        self._records, self._problems = {}, []
