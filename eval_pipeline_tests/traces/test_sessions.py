import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from eval_pipeline.traces.cloudwatch import SHARED_SPANS, LogSource
from eval_pipeline.traces.sessions import group_by_session, rebuild
from eval_pipeline.traces.trace_records import TraceRecord
from eval_pipeline_tests.live_traffic import session
from eval_pipeline_tests.traces.telemetry import agent, records_of, sessions_in, span, tool


def test_the_session_and_its_context_may_be_on_any_span_or_the_resource():
    marks = {"session.id": "s", "context.shop": "north", "user.id": 7, "rollout.arm": "b", "eval.case_id": "c"}
    turn = span("a", "web", 2, 8, agent() | {"gen_ai.conversation.id": "made-up"})
    for records in ([span("web", "", 1, 9, marks), turn], [turn | {"resource": {"attributes": marks}}]):
        [found] = sessions_in(records)
        assert (found.id, found.context, found.transcript.error) == ("s", {"shop": "north"}, None)
        assert found.labels == {"user.id": "7", "rollout.arm": "b", "eval.case_id": "c"}


def test_a_nested_agents_own_id_does_not_part_its_calls_from_the_turn():
    outer, inner = ({"gen_ai.conversation.id": name} for name in ("outer", "inner"))
    [found] = sessions_in(
        [
            span("d", "c", 4, 5, tool() | inner),
            span("c", "b", 3, 6, agent() | inner),
            span("b", "a", 2, 7, tool("ask") | outer),
            span("a", "", 1, 8, agent() | outer),
        ]
    )
    assert (found.id, [call.nested for call in found.transcript.tool_calls]) == ("outer", [False, True])


def test_sessions_side_by_side_in_one_trace_stay_apart():
    turns = [span(name, "batch", at, at + 2, agent() | {"session.id": name}) for name, at in (("a", 1), ("b", 4))]
    found = sessions_in([span("batch", "", 0, 9), *turns, span("c", "b", 5, 6, tool())])
    assert [(each.id, len(each.transcript.tool_calls)) for each in found] == [("a", 0), ("b", 1)]


def test_noted_attributes_come_from_anywhere_and_make_no_turn():
    own = {"session.id": "s"}
    records = [
        span("a", "", 1, 2, agent() | own | {"stars": 1}, events=[{"name": "x", "attributes": {"outcome": "sold"}}]),
        span("f", "", 50, 51, own | {"stars": 5, "other": 1}, trace="t2"),
        {"traceId": "t1", "spanId": "a", "timeUnixNano": 3, "body": "Rated", "attributes": {"thumb": "up"}},
        {"timeUnixNano": 4, "body": "Closed", "attributes": own | {"closed": True}},
    ]
    [found] = sessions_in(records, noted=["stars", "outcome", "thumb", "closed"])
    assert found.noted == {"stars": 5, "outcome": "sold", "thumb": "up", "closed": True}
    assert (found.trace_ids, found.transcript.error, found.ended_at) == (["t1"], None, 2)
    assert sessions_in(records[1:2], noted=["stars"])[0].transcript.turns == []


def test_nothing_readable_is_written_while_grouping(tmp_path, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda _: connect(tmp_path / "spilled"))
    record = span("a", "", 1, 2, agent("my-secret") | {"session.id": "whatsapp:447700"}, trace="trace-one")
    assert [name for name, _ in group_by_session(records_of([record]))] == ["whatsapp:447700"]
    written = (tmp_path / "spilled").read_bytes()
    assert written and not [word for word in (b"my-secret", b"447700", b"trace-one") if word in written]


def test_records_that_the_first_release_stored_still_rebuild():
    paths = (Path(__file__).parents[1] / "stored/format-1").glob("production/traces/*/pending/*")
    trace_records = [TraceRecord.model_validate_json(line) for path in paths for line in path.read_text().splitlines()]
    [found] = [rebuild(*group).transcript for group in group_by_session(trace_records)]
    assert (found.error, [tool.name for tool in found.tools]) == ("the content of turn 1 is missing", ["get_order"])


def test_records_with_only_the_first_releases_fields_make_a_whole_turn():
    kept = set("kind trace_id span_id session_id start end name error content usage context labels tools".split())
    trace_records = [TraceRecord(**each.model_dump(include=kept)) for each in records_of(session(turns=2))]
    found = rebuild("s", trace_records).transcript
    assert (found.error, found.output, [len(turn.tool_calls) for turn in found.turns]) == (None, "It shipped.", [1, 1])


def test_threads_that_start_together_share_one_client_and_may_all_miss_the_shared_group(aws):
    source, gate = LogSource((SHARED_SPANS,), None, None), threading.Barrier(8)

    def read(_):
        gate.wait()
        return id(source._client), list(source.events(0, 1))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(8))) == [(id(source._client), [])] * 8
