import json
import random
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from eval_pipeline import clock
from eval_pipeline.aws import aws_client
from eval_pipeline.production.intake import take_in
from eval_pipeline.production.redaction import redact
from eval_pipeline.traces.containers import read_records
from eval_pipeline.traces.pieces import piece_of
from eval_pipeline.traces.sessions import group_by_session, rebuild
from eval_pipeline_tests.grading.test_code_graders import json_values
from eval_pipeline_tests.live_traffic import monitor, session, watching_files, write_sessions
from eval_pipeline_tests.projects import SONNET, STRANDS_AGENT
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.servers.proxy import proxy

AGENT_GROUP = "/aws/bedrock-agentcore/runtimes/shop-abcde12345-production"
EXPORT_REAL_SPANS = f"""
import json
from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from strands.models import BedrockModel

provider, spans = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(spans))
trace.set_tracer_provider(provider)
agent = build({{}}, BedrockModel(model_id={SONNET!r}))
agent.trace_attributes = {{"session.id": "s1", "context.shop": "north"}}
agent("Where is A1?"), agent("And A2?")
print(json.dumps(MessageToDict(encode_spans(spans.get_finished_spans()))))
"""


def sessions_in(records):
    return [rebuild(*group) for group in group_by_session(filter(None, map(piece_of, records)))]


def put(records, group=AGENT_GROUP):
    stamped = [(each.get("endTimeUnixNano") or each["timeUnixNano"], json.dumps(each)) for each in records]
    events = [{"timestamp": at // 10**6, "message": text} for at, text in sorted(stamped)]
    aws_client("logs").put_log_events(logGroupName=group, logStreamName="s", logEvents=events)


@pytest.fixture
def log_groups(aws):
    for group in (AGENT_GROUP, "aws/spans"):
        aws_client("logs").create_log_group(logGroupName=group)
        aws_client("logs").create_log_stream(logGroupName=group, logStreamName="s")


def test_recorded_aws_telemetry_parses(shared_data):
    folder = shared_data / "agentcore-telemetry"
    found = sessions_in(record for path in folder.glob("split_*.json") for record in read_records(path))
    turns = [turn for each in found for turn in each.transcript.turns]
    [call] = [call for turn in turns for call in turn.tool_calls]
    assert (len(turns), [each.transcript.error for each in found]) == (2, [None] * len(found))
    assert call.name == "code_interpreter" and "AccessDenied" in call.error and "code_interpreter_input" in call.args
    assert turns[0].output == "Hello! How can I assist you today?"
    assert {
        piece.kind for path in folder.glob("[rbe]*.json") for piece in map(piece_of, read_records(path)) if piece
    } == {"content"}


@pytest.mark.parametrize(
    "convention", ["", "gen_ai_latest_experimental", "gen_ai_latest_experimental,gen_ai_span_attributes_only"]
)
def test_real_strands_spans_in_otlp_json_become_a_transcript(tmp_path, model, monkeypatch, convention):
    monkeypatch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", convention)
    (tmp_path / "t.json").write_bytes(
        subprocess.check_output([sys.executable, "-c", STRANDS_AGENT + EXPORT_REAL_SPANS])
    )
    [found] = sessions_in(read_records(tmp_path / "t.json"))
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


@given(st.randoms(use_true_random=False), st.lists(json_values, max_size=3))
def test_order_duplicates_and_junk_change_nothing(rng, junk):
    records = session(turns=2) + session()
    messy = [*records, *rng.sample(records, 4), *junk]
    rng.shuffle(messy)
    assert sessions_in(messy) == sessions_in(records)


@given(st.integers(0, 3), st.data(), json_values)
def test_a_damaged_record_never_breaks_the_reader(position, data, value):
    records = session()
    records[position][data.draw(st.sampled_from(sorted(records[position])))] = value
    assert sessions_in(records)


def test_each_session_is_closed_once_however_its_events_arrive(project, log_groups):
    project.configure(production={"agentcore": ARN})
    on_time, late_content, never_whole, fresh = session(age_s=700), session(age_s=30), session(age_s=30), session()
    foreign = [each | {"resource": {"attributes": {"service.name": "shop.production2"}}} for each in session(age_s=700)]
    put([*on_time[::2], *late_content[::2], *never_whole[::2], *foreign], "aws/spans")
    put([*on_time[1::2], *on_time[1::2], *fresh])
    with clock.simulated() as wait:
        batches = [take_in(project.workspace.project, project.workspace.store)]
        put(late_content[1::2])
        for _ in range(5):
            wait(310)
            batches.append(take_in(project.workspace.project, project.workspace.store))
    assert [(each.closed, each.pending) for each in batches] == [(1, 3), (0, 3), (2, 1), (0, 1), (1, 0), (0, 0)]
    monitor(project)
    errors = [each.transcript.error for batch in batches for each in batch.sessions(project.workspace.store)]
    assert errors[:3] == [None] * 3 and "missing" in errors[3]


def test_empty_pages_and_failing_requests_lose_nothing(project, log_groups, aws, monkeypatch):
    put([record for _ in range(5) for record in session(age_s=700)])
    rng = random.Random(4)

    def intercept(request, body):
        if rng.random() < 0.3:
            return JSONResponse({"__type": "ServiceUnavailableException"}, 503)
        asked = json.loads(body)
        if asked.get("nextToken") == "second":
            reply = aws_client("logs").filter_log_events(logGroupName=asked["logGroupName"])
            return JSONResponse({"events": reply["events"]})
        return JSONResponse({"events": [], "nextToken": "second"})

    with serve(proxy(aws, intercept)) as url:
        import boto3

        direct = boto3.client("logs", endpoint_url=aws)
        monkeypatch.setattr(sys.modules[__name__], "aws_client", lambda _: direct)
        monkeypatch.setenv("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", url)
        workspace = project.configure(production={"agentcore": ARN}).workspace
        assert take_in(workspace.project, workspace.store).closed == 5


def test_one_session_is_shown_by_its_exact_id(project, log_groups):
    put([*session(session_id="s1", order="Z999"), *session(session_id="s10", text="Another A1001")])
    project.configure(production={"agentcore": ARN})
    ran = project.cli("monitor", "--session", "s1")
    assert ran.code == 1 and "came from nowhere" in ran.text and "Another" not in ran.text
    assert project.cli("monitor", "--session", 's1" || "').code == 2


def test_a_growing_file_is_read_from_where_it_left_off(project):
    watching_files(project)
    whole = "".join(json.dumps(record) + "\n" for record in session() + session())
    cut = len(whole) // 2 + 40
    closed = []
    for part in (whole[:cut], whole[cut:], ""):
        with (project.folder / "traces/spans.jsonl").open("a") as file:
            file.write(part)
        closed.append(take_in(project.workspace.project, project.workspace.store).closed)
    assert closed == [1, 1, 0]


PRIVATE = {
    "mail jo.bloggs+cars@example.co.uk now": "bloggs",
    "ring 07700 900123": "900123",
    "ring +44 7700 900123": "900123",
    "ring (415) 555-0132": "0132",
    "card 4111 1111 1111 1111": "4111",
    "pay GB29 NWBK 6016 1331 9268 19": "NWBK",
    "my password is hunter2": "hunter2",
    "key AKIAIOSFODNN7EXAMPLE": "IOSFOD",
    "Authorization: Bearer abcdef0123456789": "abcdef",
    "I live at 12 Acacia Avenue": "Acacia",
    "near SW1A 1AA": "SW1A",
    "My name is Jo Bloggs": "Bloggs",
    "NI number QQ 12 34 56 C": "34 56",
    "Tel:07700900456": "900456",
    "card no.4222222222222222": "42222",
    "call 415 555 2671": "2671",
    "at ec1v 9lb": "ec1v",
    "SECRET_KEY=abcxyz": "abcxyz",
    "accessToken: tokxyz": "tokxyz",
    "Authorization: Basic dXNlcjpwdw==": "dXNlcj",
    "password is 'correct horse battery'": "battery",
    "my name is priya raman and I need help": "raman",
    "ref CUST-884211": "884211",
}


@pytest.mark.parametrize("idle_minutes", [0, 10])
def test_personal_data_and_credentials_reach_no_record(project, idle_minutes):
    watching_files(project, redact=[r"CUST-\d+"], idle_minutes=idle_minutes)
    profile = {"name": "who", "args": {}, "result": {"first_name": "Marguerite", "phone": 7700900999}}
    write_sessions(project, [session(text, output=text) for text in PRIVATE])
    write_sessions(project, [session(output="Hello Marguerite", tool_calls=[profile])])
    assert project.cli("monitor").code in (0, 1)
    pieces = "".join(path.read_text() for path in project.folder.glob(".eval-pipeline/production/traces/*/*/*"))
    assert "get_order" in pieces
    words = [text for text in [*PRIVATE, "Marguerite", "7700900999"] if text in project.stored_text()]
    said = "".join(
        json.dumps(
            [line.get("content"), [[t["input"], t["output"]] for t in line.get("transcript", {}).get("turns", [])]]
        )
        for line in map(json.loads, pieces.splitlines())
    )
    assert words + [part for part in PRIVATE.values() if part in said] == []


@pytest.mark.parametrize(
    "text",
    [
        "Diesel from £7,000 to £20,000",
        "V00012 and V123456789",
        "on 2027-01-03T10:00:00+00:00",
        "order A1001 x 12000 miles",
    ],
)
def test_ordinary_words_survive_redaction(text):
    pieces = list(map(piece_of, session(text)))
    redact(pieces, b"key")
    assert (pieces[1].content.prompt, pieces[1].redacted) == (text, False)


def test_a_redacted_identifier_still_counts_as_given_by_the_user(project):
    write_sessions(watching_files(project), [session("I am jo@example.com", order="jo@example.com")])
    assert {each.label: each.value for each in monitor(project).readings}["hallucination (code)"] == 0


def test_torn_lines_rotation_and_replacement_lose_and_repeat_nothing(project):
    folder = watching_files(project).folder / "traces"

    def closed_after(change):
        change()
        wait(10 * 3600)
        return take_in(project.workspace.project, project.workspace.store).closed

    with clock.simulated() as wait:
        assert closed_after(lambda: write_sessions(project, [session()])) == 1
        with (folder / "spans.jsonl").open("a") as file:
            file.write('{"torn\n')
        assert closed_after(lambda: write_sessions(project, [session()])) == 1
        assert closed_after(lambda: None) == 0
        (folder / "spans.jsonl").rename(folder / "spans.1.jsonl")
        assert closed_after(lambda: write_sessions(project, [session() for _ in range(5)])) == 5


def test_a_name_from_an_earlier_read_is_still_removed(project):
    profile = {"name": "who", "result": {"passport_number": "X7712340"}}
    write_sessions(
        watching_files(project, idle_minutes=10),
        [session("My name is Priya Raman", session_id="s", tool_calls=[profile])],
    )
    monitor(project)
    write_sessions(
        project, [[each | {"traceId": "later"} for each in session(session_id="s", output="Thanks raman, X7712340")]]
    )
    monitor(project)
    assert "Thanks [private-" in project.stored_text()
    assert not [word for word in ("Priya", "raman", "X7712340") if word in project.stored_text()]


@pytest.mark.parametrize(
    "result",
    [
        {"customer": {"name": "Quenby"}},
        {"phone_numbers": ["Quenby"]},
        {"address_line_1": "Quenby"},
        {"body": '{"surname": "Quenby"}'},
        "User(first_name='Quenby')",
    ],
)
def test_personal_fields_are_removed_at_any_depth(result):
    pieces = list(map(piece_of, session(tool_calls=[{"name": "who", "result": result}], output="Hello Quenby")))
    redact(pieces, b"key")
    once = [piece.model_copy(deep=True) for piece in pieces]
    redact(pieces, b"key")
    assert "Quenby" not in str(pieces) and pieces == once


def test_the_attributes_in_the_manual_are_enough():
    def said(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    turn = {
        "session.id": "s",
        "gen_ai.input.messages": said("user", "Hi"),
        "gen_ai.output.messages": said("assistant", "Done"),
    }
    call = {"gen_ai.tool.name": "look", "gen_ai.tool.call.arguments": '{"a": 1}', "gen_ai.tool.call.result": "ok"}
    [found] = sessions_in(
        {
            "traceId": "t",
            "spanId": kind,
            "startTimeUnixNano": at,
            "endTimeUnixNano": 10**9,
            "attributes": {"gen_ai.operation.name": kind, **rest},
        }
        for kind, at, rest in [("invoke_agent", 0, turn), ("execute_tool", 1000, call)]
    )
    assert (found.transcript.error, found.transcript.output, found.transcript.tool_calls[0].args) == (
        None,
        "Done",
        {"a": 1},
    )
