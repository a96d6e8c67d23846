import base64
import gzip
import json

import pytest

from eval_pipeline_tests.traces.telemetry import agent, records_of, sessions_in, span, tool

TRACE, ROOT, CHILD = "ab" * 16, "cd" * 8, "ef" * 8
SPANS = [(ROOT, "", 1, 9, agent() | {"session.id": "s"}), (CHILD, ROOT, 2, 3, tool(result=None))]
FLAT = [span(*each, trace=TRACE, status={"code": "ERROR", "message": "down"} if each[1] else {}) for each in SPANS]


def otlp(spell=str, write_id=str, batches="resourceSpans", groups="scopeSpans"):
    spans = [
        {
            spell("traceId"): write_id(TRACE),
            spell("spanId"): write_id(own),
            spell("parentSpanId"): write_id(parent),
            spell("startTimeUnixNano"): str(start * 10**9),
            spell("endTimeUnixNano"): str(end * 10**9),
            "attributes": [{"key": key, "value": {spell("stringValue"): each}} for key, each in attributes.items()],
            "status": {"code": 2, "message": "down"} if parent else {},
        }
        for own, parent, start, end, attributes in SPANS
    ]
    return {spell(batches): [{spell(groups): [{"spans": spans}]}]}


def jaeger_span(own, parent, start, end, attributes):
    failed = {"error": True, "otel.status_description": "down"} if parent else {}
    return {
        "traceID": TRACE,
        "spanID": own,
        "references": [{"refType": "CHILD_OF", "traceID": TRACE, "spanID": parent}] if parent else [],
        "startTime": start * 10**6,
        "duration": (end - start) * 10**6,
        "tags": [{"key": key, "type": "string", "value": each} for key, each in (attributes | failed).items()],
    }


def printed_span(own, parent, start, end, attributes):
    return {
        "context": {"trace_id": f"0x{TRACE}", "span_id": f"0x{own}"},
        "parent_id": f"0x{parent}" if parent else None,
        "start_time": f"1970-01-01T00:00:0{start}.000000Z",
        "end_time": f"1970-01-01T00:00:0{end}.000000Z",
        "status": {"status_code": "ERROR", "description": "down"} if parent else {"status_code": "UNSET"},
        "attributes": attributes,
    }


CONTAINERS = {
    "otlp": otlp(),
    "base64": otlp(write_id=lambda each: base64.b64encode(bytes.fromhex(each)).decode()),
    "snake case": otlp(spell=lambda name: "".join(f"_{c.lower()}" if c.isupper() else c for c in name)),
    "tempo": otlp(batches="batches", groups="instrumentationLibrarySpans"),
    "tempo api": {"trace": otlp()},
    "jaeger": {"data": [{"traceID": TRACE, "processes": {}, "spans": [jaeger_span(*each) for each in SPANS]}]},
    "sdk": [printed_span(*each) for each in SPANS],
    "cloudwatch": FLAT,
    "attributes as JSON": [each | {"attributes": json.dumps(each["attributes"])} for each in FLAT],
    "log events": {"events": [{"timestamp": 1, "message": json.dumps(each)} for each in FLAT]},
    "insights": {"results": [[{"field": "@message", "value": json.dumps(each)}] for each in FLAT]},
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_session(container):
    [found] = sessions_in([CONTAINERS[container]])
    [turn] = found.transcript.turns
    assert (found.id, found.trace_ids, found.ended_at, found.transcript.error) == ("s", [TRACE], 9, None)
    assert (turn.input, turn.output, turn.latency_s) == ("Hi", "Done", 8)
    assert [(call.name, call.args, call.error) for call in turn.tool_calls] == [("wipe", {"a": 1}, "down")]


def test_damaged_telemetry_is_complained_of_without_its_text_and_foreign_logs_are_not():
    damaged = otlp()
    damaged["resourceSpans"][0]["scopeSpans"][0]["spans"].insert(0, "secret")
    torn, without_trace = (
        json.dumps(span("a", "", 1, 2, agent("secret")))[:-9],
        span("a", "", 1, 2, agent("secret"), trace=None),
    )
    foreign = ["Started", {"level": "INFO", "message": "hello"}, {"traceId": "t", "body": "hello"}, 3, None]
    complaints = []
    assert len(records_of([damaged, torn, without_trace, *foreign], complain=complaints.append)) == 2
    assert len(complaints) == 3 and all(each.startswith("here: ") and "secret" not in each for each in complaints)


def test_a_gzipped_file_is_graded_and_identifies_its_candidate(project):
    project.cases([{"id": "hi", "input": "Hi", "expect": {"tools": [], "contains": ["Done"]}}]).configure(trials=1)
    (folder := project.folder / "spans").mkdir()
    verdicts = []
    for answer in ("Done", "No"):
        (folder / "a.jsonl.gz").write_bytes(
            gzip.compress(json.dumps(span("a", "", 1, 2, agent("Hi", answer))).encode())
        )
        verdicts.append((project.evaluate(transcripts=str(folder)).verdict, project.last.plan.candidate))
    assert [each for each, _ in verdicts] == ["pass", "fail"] and verdicts[0][1] != verdicts[1][1]
