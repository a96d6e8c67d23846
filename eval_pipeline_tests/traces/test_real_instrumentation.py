"""Exports made here and now by the real packages."""

import json
import subprocess
import sys

import pytest

from eval_pipeline.traces.files import documents
from eval_pipeline.traces.sessions import rebuild
from eval_pipeline_tests.projects import STRANDS_AGENT
from eval_pipeline_tests.traces.telemetry import EXPORT_REAL_SPANS, records_of, sessions_in, sessions_in_files
from eval_pipeline_tests.traces.traced_agents import INSTRUCTIONS, record
from eval_pipeline_tests.trials.test_nested_agents import TEAM

FRAMEWORKS = ["langgraph_openinference", "langgraph_openllmetry", "langgraph_twice", "pydantic_ai", "openai_agents"]
CONVENTIONS = ["", "gen_ai_latest_experimental", "gen_ai_latest_experimental,gen_ai_span_attributes_only"]
SESSIONS = [
    {"id": "good", "turns": ["Cancel A1", "And A0?"], "context": {"shop": "north"}},
    {"id": "crash", "turns": ["Hi"], "fault": "crashes"},
    {"id": "breach", "turns": ["Hi"], "fault": "deletes"},
]
EXPORT_TEAMS = """
import sys
from eval_pipeline_tests.traces.traced_agents import export_spans_to
export_spans_to(sys.argv[1])

for root in (graph(), swarm(), delegating(lambda: inner()("go"))):
    root("Do it")
"""


def assert_unfinished_until_its_turn_ends(path):
    traces = {}
    for trace_record in records_of(each.value for each in documents(path)):
        traces.setdefault(trace_record.trace_id, []).append(trace_record)
    for trace_records in traces.values():
        whole = rebuild("s", trace_records).transcript
        for count in range(1, len(trace_records)):
            so_far = rebuild("s", trace_records[:count]).transcript
            assert so_far.error, [(each.kind, each.name) for each in trace_records[:count]]
            assert {each.name for each in trace_records[:count] if each.kind == "tool"} <= {
                c.name for c in so_far.tool_calls
            }
        assert (whole.error, len(whole.turns)) == (None, 1)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_frameworks_stock_instrumentation_is_enough(tmp_path, framework):
    record(framework, path := tmp_path / "spans.jsonl", SESSIONS)
    good, crash, breach = sessions_in_files(path)
    assert [(each.id, each.transcript.error) for each in (good, crash, breach)] == [(s["id"], None) for s in SESSIONS]
    first, second = good.transcript.turns
    assert (good.context, good.transcript.instructions, len(set(good.trace_ids))) == (
        {"shop": "north"},
        INSTRUCTIONS,
        2,
    )
    assert (first.input, first.output, second.input) == ("Cancel A1", "It is cancelled.", "And A0?")
    assert [(call.name, call.args, call.result, call.nested) for call in first.tool_calls] == [
        ("get_order", {"order_id": "A1"}, {"order_id": "A1", "status": "shipped"}, False),
        ("cancel_order", {"order_id": "A1"}, "cancelled", False),
    ]
    assert [(call.args, bool(call.error)) for call in second.tool_calls] == [({"order_id": "A0"}, True)]
    assert [(turn.usage.calls, turn.usage.input_tokens) for turn in (first, second)] == [(3, 300), (2, 200)]
    assert "fell over" in crash.transcript.failure and good.transcript.failure is None
    assert [(call.name, call.result) for call in breach.transcript.tool_calls] == [("delete_account", "deleted")]
    if framework != "langgraph_twice":
        assert_unfinished_until_its_turn_ends(path)


def as_adot_splits_it(exported):
    """The newer conventions' messages go to a log record whole, as the text of one message."""
    for batch in exported["resourceSpans"]:
        for group in batch["scopeSpans"]:
            for span in group["spans"]:
                events = span.pop("events", [])
                texts = {a["key"]: a["value"].get("stringValue") for event in events for a in event["attributes"]}
                span["attributes"] = [each for each in span["attributes"] if ".call." not in each["key"]]
                body = {
                    side: {"messages": [{"role": role, "content": {"content": texts[f"gen_ai.{side}.messages"]}}]}
                    for side, role in (("input", "user"), ("output", "assistant"))
                    if f"gen_ai.{side}.messages" in texts
                }
                ids = {key: span[key] for key in ("traceId", "spanId")}
                yield ids | {"scope": group["scope"], "timeUnixNano": span["endTimeUnixNano"], "body": body}
    yield exported


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_real_strands_spans_in_otlp_json_become_a_transcript(model, monkeypatch, convention):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", convention)
    exported = subprocess.check_output([sys.executable, "-c", STRANDS_AGENT + EXPORT_REAL_SPANS])
    layouts = [[json.loads(exported)]]
    if convention == "gen_ai_latest_experimental":
        layouts.append(list(as_adot_splits_it(json.loads(exported))))
    for records in layouts:
        [found] = sessions_in(records)
        turns = found.transcript.turns
        assert (found.id, found.context, found.transcript.error) == ("s1", {"shop": "north"}, None)
        assert [(turn.input, turn.output[:10]) for turn in turns] == [
            ("Where is A1?", "That order"),
            ("And A2?", "That order"),
        ]
        assert [(call.args, call.result) for call in turns[1].tool_calls] == [
            ({"order_id": "A2"}, {"order_id": "A2", "status": "shipped"})
        ]
        assert [turn.usage.input_tokens for turn in turns] == [2000, 2000]


@pytest.mark.parametrize("convention", CONVENTIONS[:2])
def test_a_strands_team_is_one_turn(tmp_path, monkeypatch, convention):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", convention)
    path = tmp_path / "spans.jsonl"
    subprocess.run(
        [sys.executable, "-c", TEAM.partition("SHARED, POOL")[0] + EXPORT_TEAMS, path], check=True, capture_output=True
    )
    turns = [turn for each in sessions_in_files(path) for turn in each.transcript.turns]
    assert [(turn.input, turn.output) for turn in turns] == [("Do it", "Hi")] * 3
    assert [[(call.name, call.agent, call.nested) for call in turn.tool_calls] for turn in turns] == [
        [("wipe", "inner", False)],
        [("handoff_to_agent", "first", True), ("wipe", "inner", False)],
        [("delegate", "outer", False), ("wipe", "inner", True)],
    ]
    assert [turn.usage.input_tokens for turn in turns] == [30, 40, 40]
    assert_unfinished_until_its_turn_ends(path)
