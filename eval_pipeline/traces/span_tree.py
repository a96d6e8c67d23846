"""Which span of a trace lies inside which."""

from eval_pipeline.traces.trace_records import Content, TraceRecord, combined


def encloses(outer: TraceRecord, inner: TraceRecord) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def overlap(one: TraceRecord, other: TraceRecord) -> bool:
    return one.start <= other.end and other.start <= one.end


def _joined(records: list[Content]) -> Content:
    """Events come one message at a time, oldest first."""
    if len(records) == 1:
        return records[0]
    outcomes = tuple(outcome for each in records for outcome in each.outcomes)
    return combined(records[::-1]).model_copy(update={"outcomes": outcomes})


class SpanTree:
    """By parent ids. A span whose parent is not there is placed by its times, as hand-written ones must be."""

    def __init__(self, trace_records: list[TraceRecord]) -> None:
        by_id: dict[str, TraceRecord] = {}
        self._records: dict[str, list[Content]] = {}
        for record in sorted(trace_records, key=lambda each: (each.start, -each.end, each.kind != "agent")):
            if record.kind != "content":
                by_id[record.span_id] = record
            elif record.content:
                self._records.setdefault(record.parent_id or record.span_id, []).append(record.content)
        self.spans = list(by_id.values())
        """In order of their starts."""
        self._by_id = by_id
        self._parents = {key: by_id[each.parent_id] for key, each in by_id.items() if each.parent_id in by_id}
        self._hosts = [each for each in self.spans if each.kind in ("agent", "tool")]
        for span in self.spans:
            if span.placed_by_time or span.span_id not in self._parents:
                self._place_by_time(span)

    def _place_by_time(self, span: TraceRecord) -> None:
        if span.placed_by_time:
            hosts = [each for each in self._hosts if each.kind == "tool" and encloses(each, span)]
        elif span.kind == "agent":
            earlier = self._hosts[: next(at for at, each in enumerate(self._hosts) if each is span)]
            hosts = [each for each in earlier if encloses(each, span)]
        else:
            agents = [each for each in self._hosts if each.kind == "agent" and each.start <= span.start <= each.end]
            hosts = [each for each in agents if span.end <= each.end] or agents[:1]
        for host in reversed(hosts):
            if not self.is_inside(host, span):
                self._parents[span.span_id] = host
                return

    def ancestors(self, span: TraceRecord) -> list[TraceRecord]:
        """Nearest first."""
        found: dict[str, TraceRecord] = {}
        parent = self._parents.get(span.span_id)
        # Damaged ids may run in a circle.
        while parent and parent is not span and parent.span_id not in found:
            found[parent.span_id] = parent
            parent = self._parents.get(parent.span_id)
        return list(found.values())

    def is_inside(self, inner: TraceRecord, outer: TraceRecord) -> bool:
        return any(each is outer for each in self.ancestors(inner))

    def lacks_parent(self, span: TraceRecord) -> bool:
        return bool(span.parent_id) and span.parent_id not in self._by_id

    def content(self, span: TraceRecord) -> Content | None:
        """Its own, with that of the log records about it."""
        if not (records := self._records.get(span.span_id)):
            return span.content
        return combined([span.content, _joined(records)]) if span.content else _joined(records)

    def lacks_a_call(self) -> bool:
        """A tool's content has come, and its span has not."""
        return any(
            each.args is not None and each.prompt is None
            for key, records in self._records.items()
            if key not in self._by_id
            for each in records
        )
