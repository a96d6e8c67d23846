"""A transcript as the spans and content records of the split layout."""

from collections.abc import Iterator, Sequence
from typing import Any

from eval_pipeline.common.digests import digest
from eval_pipeline.traces.dialects.strands import STRANDS_SCOPE
from eval_pipeline.transcript import ToolCall, Transcript, Turn, as_json, as_text

Records = Iterator[dict[str, Any]]


def _pair(shared: dict[str, Any], span: dict[str, Any], given: dict[str, Any], returned: dict[str, Any]) -> Records:
    session = shared["attributes"]
    duration = span["endTimeUnixNano"] - span["startTimeUnixNano"]
    yield shared | span | {"kind": "INTERNAL", "durationNano": duration, "attributes": session | span["attributes"]}
    yield shared | {
        "spanId": span["spanId"],
        "timeUnixNano": span["endTimeUnixNano"],
        "attributes": session | {"event.name": STRANDS_SCOPE},
        "body": {"input": {"messages": [given]}, "output": {"messages": [{"role": "assistant", "content": returned}]}},
    }


def _tool_records(shared: dict[str, Any], parent: str, step: int, at: int, call: ToolCall) -> Records:
    span_id = digest(parent, step)[:16]
    span = {
        "spanId": span_id,
        "parentSpanId": parent,
        "name": f"execute_tool {call.name}",
        "startTimeUnixNano": at,
        "endTimeUnixNano": at + 1000,
        "status": {"code": "OK"},
        "attributes": {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": span_id,
            "gen_ai.tool.status": "error" if call.error else "success",
        },
    }
    given = {"role": "tool", "content": {"content": as_json(call.args), "role": "tool", "id": span_id}}
    return _pair(
        shared, span, given, {"message": as_json([{"text": call.error or as_text(call.result)}]), "id": span_id}
    )


def _turn_records(shared: dict[str, Any], start: int, end: int, turn: Turn, tools: Sequence[str]) -> Records:
    span_id = shared["traceId"][:16]
    span = {
        "spanId": span_id,
        "name": "invoke_agent Strands Agents",
        "startTimeUnixNano": start,
        "endTimeUnixNano": end,
        "status": {"code": "OK"},
        "attributes": {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.tools": as_json(list(tools))},
    }
    given = {"role": "user", "content": {"content": as_json([{"text": turn.input}])}}
    yield from _pair(shared, span, given, {"message": turn.output, "finish_reason": "end_turn"})
    for step, call in enumerate(turn.tool_calls, 1):
        yield from _tool_records(shared, span_id, step, start + step * 2000, call)


def to_records(transcript: Transcript, tools: Sequence[str] = (), service: str = "eval-pipeline") -> Records:
    start = int((transcript.started_at or 0) * 1e9)
    for number, turn in enumerate(transcript.turns):
        shared = {
            "resource": {"attributes": {"service.name": service}},
            "scope": {"name": STRANDS_SCOPE},
            "traceId": digest(transcript.session_id, number)[:32],
            "attributes": {"session.id": transcript.session_id},
        }
        end = start + int(max(turn.latency_s or 0, 0.01) * 1e9)
        yield from _turn_records(shared, start, end, turn, tools)
        start = end + 1_000_000
