import gzip
import json
import random
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from starlette.responses import JSONResponse

from eval_pipeline.common import clock
from eval_pipeline.common.aws import aws_client
from eval_pipeline.production.batches import Batch
from eval_pipeline.production.incidents import all_incidents
from eval_pipeline.production.intake import take_in
from eval_pipeline.production.scores import scores_between
from eval_pipeline.storage import keys
from eval_pipeline.traces import following
from eval_pipeline.transcript import ToolCall
from eval_pipeline_tests.live_traffic import later_turn, monitor, session, watching_files, write_sessions
from eval_pipeline_tests.projects import Sandbox
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.servers.proxy import proxy
from eval_pipeline_tests.simulated_time import simulated

AGENT_GROUP = "/aws/bedrock-agentcore/runtimes/shop-abcde12345-production"


def put(records, group=AGENT_GROUP):
    stamped = [(each.get("endTimeUnixNano") or each["timeUnixNano"], json.dumps(each)) for each in records]
    events = [{"timestamp": at // 10**6, "message": text} for at, text in sorted(stamped)]
    aws_client("logs").put_log_events(logGroupName=group, logStreamName="s", logEvents=events)


@pytest.fixture
def log_groups(aws):
    for group in (AGENT_GROUP, "aws/spans"):
        aws_client("logs").create_log_group(logGroupName=group)
        aws_client("logs").create_log_stream(logGroupName=group, logStreamName="s")


def test_each_session_is_closed_once_however_its_events_arrive(project, log_groups):
    project.configure(production={"agentcore": ARN})
    on_time, late_content, never_whole, fresh = session(age_s=700), session(age_s=30), session(age_s=30), session()
    foreign = [each | {"resource": {"attributes": {"service.name": "shop.production2"}}} for each in session(age_s=700)]
    put([*on_time[::2], *late_content[::2], *never_whole[::2], *foreign], "aws/spans")
    put([*on_time[1::2], *on_time[1::2], *fresh])
    with simulated() as wait:
        batches = [take_in(project.workspace)]
        put(late_content[1::2])
        for _ in range(5):
            wait(310)
            batches.append(take_in(project.workspace))
    assert [(each.closed, each.pending) for each in batches] == [(1, 3), (0, 3), (2, 1), (0, 1), (1, 0), (0, 0)]
    monitor(project)
    errors = [each.unreadable for each in scores_between(project.workspace.store, 1) if each.state]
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
        assert take_in(workspace).closed == 5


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
        closed.append(take_in(project.workspace).closed)
    assert closed == [1, 1, 0]


def test_torn_lines_rotation_and_replacement_lose_and_repeat_nothing(project):
    folder = watching_files(project).folder / "traces"

    def closed_after(change):
        change()
        wait(10 * 3600)
        return take_in(project.workspace).closed

    with simulated() as wait:
        assert closed_after(lambda: write_sessions(project, [session()])) == 1
        with (folder / "spans.jsonl").open("a") as file:
            file.write('{"torn\n')
        assert closed_after(lambda: write_sessions(project, [session()])) == 1
        assert closed_after(lambda: None) == 0
        (folder / "spans.jsonl").rename(folder / "spans.1.jsonl")
        assert closed_after(lambda: write_sessions(project, [session() for _ in range(5)])) == 5


def as_lines(sessions):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for each in sessions for record in each).encode()


@pytest.mark.parametrize("rotated", ["spans.jsonl.1", "spans.jsonl-20270104.gz", "spans-2027-01-04T10-00-00.000.jsonl"])
@pytest.mark.parametrize("source", ["traces", "traces/spans.jsonl"])
def test_a_rotated_file_keeps_its_unread_tail(project, rotated, source):
    write_sessions(watching_files(project, files=source), [session()])
    assert take_in(project.workspace).closed == 1
    write_sessions(project, [session(), session()])
    live = project.folder / "traces/spans.jsonl"
    live.with_name(rotated).write_bytes(
        gzip.compress(live.read_bytes()) if rotated.endswith("gz") else live.read_bytes()
    )
    live.write_bytes(as_lines([session()] + [session() for _ in range(3)]))
    assert [take_in(project.workspace).closed for _ in range(2)] == [6, 0]


def test_a_line_torn_inside_a_character_is_skipped_or_waited_for(project):
    live, line = watching_files(project).folder / "traces/spans.jsonl", as_lines([session("Où est A1001 ?")])
    cut = line.index("ù".encode()) + 1
    live.write_bytes(line[:cut].splitlines()[-1] + b"\n" + as_lines([session()]) + line[:cut])
    first = take_in(project.workspace)
    assert first.closed == 1 and "torn inside a character" in first.problems[0] and len(first.problems) == 1
    with live.open("ab") as file:
        file.write(line[cut:])
    assert (second := take_in(project.workspace)).closed == 1 and not second.problems


@pytest.mark.parametrize("source", ["files", "logs"])
def test_a_turn_is_graded_as_it_ends_and_with_what_was_said_before(project, source, request):
    if source == "logs":
        request.getfixturevalue("log_groups")
        send = put
        project.configure(production={"agentcore": ARN})
    else:
        watching_files(project, idle_minutes=10)

        def send(records):
            write_sessions(project, [records])

    found = []
    with simulated(-3 * 3600) as wait:
        for text, order, pause in [
            ("Where is A1001?", "A1001", 1500),
            ("And now?", "A1001", 60),
            ("Sure?", "Z999", 60),
        ]:
            send(later_turn("s", text=text, order=order))
            wait(5)
            found += [each.value for each in monitor(project).readings if each.metric == "hallucination"]
            wait(pause)
            monitor(project)
    assert found == [0, 0, 1]
    assert [each.state for each in scores_between(project.workspace.store, 1) if each.state] == ["scored"]


def test_with_its_earlier_turns_gone_a_session_is_not_accused_of_inventing(project):
    write_sessions(watching_files(project, idle_minutes=10), [later_turn("s")])
    monitor(project)
    project.write("traces/spans.jsonl", as_lines([later_turn("s", text="And now?")]).decode())
    assert {each.metric for each in monitor(project).readings} == {
        "task_completion",
        "tool_selection",
        "latency_p50_s",
        "latency_p99_s",
    }


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("closed_first", [True, False])
def test_a_forbidden_span_that_comes_late_alarms_on_that_read_and_only_once(project, named, closed_first):
    watching_files(project.configure(forbidden_tools=["wipe"]), idle_minutes=10, silence_minutes=600)
    turn = session(session_id="s", tool_calls=[ToolCall(name="wipe")])
    for record in turn[2:] if not named else ():
        record["attributes"] = {key: value for key, value in record["attributes"].items() if key != "session.id"}
    with simulated() as wait:
        write_sessions(project, [turn[:2]])
        wait(700 if closed_first else 1)
        monitor(project)
        write_sessions(project, [turn[2:3]])
        assert monitor(project).watch.is_alarmed("safety")
        write_sessions(project, [turn[3:], later_turn("s")])
        for _ in range(2):
            monitor(project)
            wait(1500)
    assert [(each.signals, each.examples) for each in all_incidents(project.workspace.store)] == [
        (["safety/code"], ["s"])
    ]


def test_each_breach_in_a_session_that_never_rests_alarms_and_a_read_costs_what_is_new(project, monkeypatch):
    watching_files(project.configure(forbidden_tools=["wipe"]), idle_minutes=10)
    write_sessions(project, [session(age_s=900) for _ in range(200)])
    parsed, real, costs = [], following.records_in, []
    monkeypatch.setattr(following, "records_in", lambda *given: parsed.append(1) or real(*given))

    def stored():
        return sum(each.stat().st_size for each in (project.folder / ".eval-pipeline").rglob("*") if each.is_file())

    with simulated() as wait:
        for number in range(16):
            calls = {"tool_calls": [ToolCall(name="wipe")]} if number in (3, 9) else {}
            write_sessions(project, [later_turn("busy", output="word " * 200, **calls)])
            write_sessions(project, [later_turn("busy", output="word " * 200, age_s=-at) for at in (1, 2, 3)])
            wait(300)
            before = len(parsed), stored()
            monitor(project)
            costs.append((len(parsed) - before[0], stored() - before[1]))
    assert [each.id for each in all_incidents(project.workspace.store)] == ["batch-000004", "batch-000010"]
    assert costs[-1][0] == costs[6][0] == 4 * (20 + 4) and costs[-1][1] < 5000


def test_crashes_after_a_pause_alarm_at_once(project):
    write_sessions(watching_files(project, idle_minutes=10), [later_turn(f"s{n}") for n in range(50)])
    with simulated() as wait:
        wait(900)
        monitor(project)
        crashes = [later_turn(f"s{n}") for n in range(50)]
        for records in crashes:
            records[0]["status"] = {"code": "ERROR", "message": "KeyError"}
        write_sessions(project, crashes)
        assert monitor(project).watch.is_alarmed("task_completion")


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rng=st.randoms(use_true_random=False))
def test_however_spans_are_split_between_reads_each_session_closes_once_with_the_same_result(tmp_path_factory, rng):
    project = watching_files(Sandbox(tmp_path_factory.mktemp("split")), idle_minutes=10)
    made = [session(session_id=f"s{n}", order="Z999" if n % 2 else "A1001", turns=1 + n % 3) for n in range(6)]
    records = [record for each in made for record in each]
    rng.shuffle(records)
    with simulated() as wait:
        for part in range(4):
            write_sessions(project, [records[part::4], records[part : part + 2]])
            monitor(project)
        wait(700)
        monitor(project)
    closed = [(each.session_id, each.passed()) for each in scores_between(project.workspace.store, 1) if each.state]
    assert sorted(closed) == [(f"s{n}", not n % 2) for n in range(6)]


def test_spans_of_something_else_are_no_session_and_spoil_none(project):
    now = int(clock.now() * 1e9)
    other = [
        {"traceId": f"t{n}", "spanId": "a", "name": "GET /", "startTimeUnixNano": now, "endTimeUnixNano": now}
        | {"attributes": attributes}
        for n, attributes in enumerate([{}, {"session.id": "s"}])
    ]
    write_sessions(watching_files(project, idle_minutes=10), [other, session(session_id="s")])
    with simulated() as wait:
        assert take_in(project.workspace).pending == 1
        wait(700)
        monitor(project)
    assert [each.state for each in scores_between(project.workspace.store, 1) if each.state] == ["scored"]


@pytest.mark.parametrize("name", ["spans.json", "spans.jsonl"])
def test_indented_documents_are_followed_as_they_are_printed(project, name):
    live = watching_files(project, idle_minutes=10).folder / "traces" / name
    turns = [later_turn("s"), later_turn("s", text="And now?"), later_turn("s", text="And?", order="Z999")]
    printed = ["".join(json.dumps(record, indent=4) + "\n" for record in turn) for turn in turns]
    found = []
    for text in (printed[0] + printed[1][:90], printed[1][90:], printed[2]):
        with live.open("a") as file:
            file.write(text)
        found += [each.value for each in monitor(project).readings if each.metric == "hallucination"]
        assert not project.workspace.store.latest(keys.BATCHES, Batch).problems
    assert found == [0, 0, 1]


@pytest.mark.parametrize("layout", ["[\n{}\n]", "\ufeff[{}]", "\n[\n{}]\n"])
def test_one_list_of_records_is_read_however_it_is_laid_out(project, layout):
    watching_files(project).write("traces/all.json", layout.format(",\n".join(map(json.dumps, session()))))
    assert take_in(project.workspace).closed == 1


def in_one_trace(records):
    return [each | {"traceId": "one", "attributes": each["attributes"] | {"session.id": "s"}} for each in records]


def test_a_conversation_in_one_trace_is_counted_and_checked_turn_by_turn(project):
    watching_files(project.configure(forbidden_tools=["wipe"]), idle_minutes=10)
    turns = []
    with simulated() as wait:
        for tool in ("wipe", "get_stock", "wipe"):
            wait(60)
            write_sessions(project, [in_one_trace(session(tool_calls=[ToolCall(name=tool)]))])
            monitor(project)
            turns.append(project.workspace.store.latest(keys.BATCHES, Batch).turns)
    assert turns == [1, 1, 1]
    assert [each.id for each in all_incidents(project.workspace.store)] == ["batch-000001", "batch-000003"]


def test_a_breach_seen_before_its_turn_ended_is_still_mined(project):
    watching_files(project.configure(forbidden_tools=["wipe"]), idle_minutes=10)
    turn = session(tool_calls=[ToolCall(name="wipe")])
    write_sessions(project, [turn[2:]])
    monitor(project)
    write_sessions(project, [turn[:2]])
    assert "1 failing sessions gave 1 cases" in project.cli("incidents", "handle").text


def under_a_web_span(session_id, **settings):
    """Only the outer span, which ends last, names the session."""
    records = later_turn(session_id, **settings)
    web = records[0] | {"spanId": "web", "name": "POST /chat", "attributes": {"session.id": session_id}}
    web |= {"scope": {}, "endTimeUnixNano": web["endTimeUnixNano"] + 1000}
    records[0] |= {"parentSpanId": "web"}
    inner = [
        each | {"attributes": {k: v for k, v in each["attributes"].items() if k != "session.id"}} for each in records
    ]
    return inner, [web]


def test_a_read_before_the_span_that_names_the_session_loses_nothing_and_accuses_nobody(project):
    watching_files(project, idle_minutes=10)
    with simulated() as wait:
        for turn in ({}, {"text": "And now?"}):
            turns = [under_a_web_span(f"s{n}", **turn) for n in range(8)]
            turns.append(under_a_web_span("liar", **turn | ({"order": "Z999"} if turn else {})))
            for part in zip(*turns, strict=True):
                write_sessions(project, part)
                wait(5)
                monitor(project)
        wait(700)
        monitor(project)
    closed = {each.session_id: each.passed() for each in scores_between(project.workspace.store, 1) if each.state}
    assert closed == {f"s{n}": True for n in range(8)} | {"liar": False}
    assert all_incidents(project.workspace.store) == []


def test_an_early_turn_that_comes_late_in_a_long_session_is_graded(project):
    write_sessions(watching_files(project, idle_minutes=10), [later_turn("s", age_s=n) for n in range(25)])
    monitor(project)
    write_sessions(project, [later_turn("s", age_s=60, tool_calls=[ToolCall(name="refund", error="declined")])])
    assert {each.label: each.value for each in monitor(project).readings}["task_completion (code)"] == 0
