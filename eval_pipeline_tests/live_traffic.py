"""Production sessions for tests, as telemetry."""

import json
import uuid

from eval_pipeline.common import clock
from eval_pipeline.production.intake import take_in
from eval_pipeline.production.judging import score_new_batches
from eval_pipeline.production.monitoring import measure_new_batches
from eval_pipeline.rollout.shadow import is_under_way
from eval_pipeline.traces.spans import to_records
from eval_pipeline.transcript import ToolCall, Transcript, Turn

SERVICE = "shop.production"


def session(text="Where is A1001?", order="A1001", age_s=0.0, labels=None, session_id=None, turns=1, **turn):
    """An order that the user never named is an invented identifier, which a code grader catches."""
    call = ToolCall(name="get_order", args={"order_id": order}, result={"status": "shipped"})
    said = [Turn(**{"input": text, "output": "It shipped.", "tool_calls": [call], "latency_s": 0.5} | turn)] * turns
    started_at = clock.now() - age_s - sum(each.latency_s + 0.01 for each in said)
    transcript = Transcript(case_id="", session_id=session_id or str(uuid.uuid4()), started_at=started_at, turns=said)
    records = list(to_records(transcript, ["get_order"], SERVICE))
    records[0]["attributes"] |= labels or {}
    return records


def later_turn(session_id, **settings):
    """A turn in a trace of its own, for a session that has had others."""
    trace_id = uuid.uuid4().hex
    return [each | {"traceId": trace_id} for each in session(session_id=session_id, **settings)]


def write_sessions(project, sessions):
    (project.folder / "traces").mkdir(exist_ok=True)
    with (project.folder / "traces/spans.jsonl").open("a") as file:
        file.writelines(json.dumps(record) + "\n" for records in sessions for record in records)


def watching_files(project, **production):
    write_sessions(project, [])
    return project.configure(production={"files": "traces", "idle_minutes": 0, **production})


def monitor(project):
    workspace = project.workspace
    take_in(workspace, is_under_way(workspace.store))
    score_new_batches(workspace)
    return measure_new_batches(workspace.project.production(), workspace.store)
