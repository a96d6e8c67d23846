"""A turn's model calls, each once, however many instrumentations saw it."""

from dataclasses import replace

from eval_pipeline.config.models import Price
from eval_pipeline.models.prices import list_price
from eval_pipeline.models.usage import Usage, total_usage
from eval_pipeline.traces.span_tree import overlap
from eval_pipeline.traces.trace_records import combined
from eval_pipeline.traces.turn_spans import PlacedSpan

ModelCall = list[PlacedSpan]
"""Its spans, outermost first."""


def _is_same_call(call: ModelCall, span: PlacedSpan) -> bool:
    if not overlap(call[0].record, span.record):
        return False
    # Some frameworks run a tool, and so any agent in it, inside the span of the model call that asked for it.
    nearest = next((each for each in span.ancestors if each.kind in ("chat", "tool", "agent")), None)
    if any(each.record is nearest for each in call):
        return True
    counts = {each.record.usage.output_tokens for each in (*call, span) if each.record.usage} - {0}
    return len(counts) < 2 and all(
        each.record.scope != span.record.scope and each.nested == span.nested for each in call
    )


def model_calls(spans: list[PlacedSpan]) -> list[ModelCall]:
    calls: list[ModelCall] = []
    for span in spans:
        if span.record.kind == "chat":
            if call := next((each for each in reversed(calls) if _is_same_call(each, span)), None):
                call.append(span)
            else:
                calls.append([span])
    return calls


def as_one_span(call: ModelCall) -> PlacedSpan:
    contents = [each.content for each in call if each.content]
    return replace(call[0], content=combined(contents)) if contents and len(call) > 1 else call[0]


def _priced(span: PlacedSpan, price: Price | None) -> Usage:
    usage = span.record.usage or Usage(calls=1)
    if price and usage.cost_usd is not None:
        usage = usage.model_copy(update={"cost_usd": None})
    return usage.priced(price or list_price(span.record.name))


def _size(usage: Usage) -> tuple[int, int]:
    cached = usage.cache_read_tokens + usage.cache_write_tokens
    return usage.input_tokens + usage.output_tokens + cached, cached


def _usage_of_call(call: ModelCall, price: Price | None) -> Usage:
    """The fullest account of it. Spans side by side are retries, which add up."""
    accounts: dict[tuple[str, str], list[Usage]] = {}
    for span in call:
        accounts.setdefault((span.record.scope, span.record.parent_id), []).append(_priced(span, price))
    return max(map(total_usage, accounts.values()), key=lambda usage: (_size(usage), usage.cost_usd is not None))


def usage_of(calls: list[ModelCall], agents: list[PlacedSpan], price: Price | None) -> Usage | None:
    usages = [_usage_of_call(call, price) for call in calls]
    if not any(_size(each)[0] for each in usages):
        counted = [each for each in agents if each.record.usage]
        outermost = [each for each in counted if not any(map(each.is_inside, counted))]
        usages = [_priced(each, price) for each in outermost] or usages
    return total_usage(usages) if usages else None
