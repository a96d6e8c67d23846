import asyncio
import json
import time

import pytest
from bedrock_agentcore.runtime import BedrockAgentCoreApp
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from eval_pipeline.common.aws import aws_client
from eval_pipeline.traces.spans import to_records
from eval_pipeline.transcript import ToolCall, Transcript, Turn
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.servers.loopback import serve


def reply_to(payload):
    order = payload["messages"][-1]["content"][-6:-1]
    return {"output": "It shipped.", "tool_calls": [{"name": "get_order", "args": {"order_id": order}, "result": "ok"}]}


def runtime(entrypoint):
    app = BedrockAgentCoreApp()
    app.entrypoint(entrypoint)
    return app


def over_http(project, handle, **agent):
    with serve(Starlette(routes=[Route("/", handle, methods=["POST"])])) as url:
        return project.configure(agent={"http": url, **agent}).evaluate()


def test_http_trials_have_their_own_sessions_a_secret_header_and_a_cap(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-token-for-this-test")
    seen, running, peak = [], set(), []

    async def handle(request):
        payload = await request.json()
        seen.append((payload["session_id"], request.headers["authorization"], request.headers.get("cookie")))
        running.add(payload["session_id"])
        await asyncio.sleep(0.02)
        peak.append(len(running))
        running.remove(payload["session_id"])
        return JSONResponse(reply_to(payload) | {"output": seen[-1][1]}, headers={"set-cookie": "user=1"})

    project.cases(order_cases(20))
    assert over_http(project, handle, headers={"Authorization": {"env": "SHOP_TOKEN", "prefix": "Bearer "}}).passed
    assert len(set(seen)) == 40 and {each[1:] for each in seen} == {("Bearer a-token-for-this-test", None)}
    assert 1 < max(peak) <= 8 and "a-token-for-this-test" not in project.stored_text()


@pytest.mark.parametrize(
    ("status", "verdict"),
    [
        (200, "fail"),
        (500, "fail"),
        (504, "fail"),
        (502, "inconclusive"),
        (503, "inconclusive"),
        (401, "inconclusive"),
        (302, "inconclusive"),
    ],
)
def test_an_http_fault_is_put_down_to_the_right_party_and_not_sent_again(project, status, verdict):
    requests = []
    assert over_http(project, lambda request: requests.append(1) or Response("<html>", status)).verdict == verdict
    assert len(requests) == 6


@pytest.mark.parametrize(("status", "before"), [(500, 180), (200, 60)])
def test_no_part_of_a_key_survives_where_a_message_is_cut(project, monkeypatch, status, before):
    monkeypatch.setenv("SHOP_TOKEN", "another-token-for-this-test")
    headers = {"key": {"env": "SHOP_TOKEN"}}
    over_http(project, lambda request: Response("x" * before + request.headers["key"], status), headers=headers)
    assert "x[secret]" in project.stored_text() and "another-tok" not in project.stored_text()


def test_an_outage_whose_body_cannot_be_read_is_still_an_outage(project):
    garbled = Response("not gzip", 503, {"content-encoding": "gzip"})
    assert over_http(project, lambda request: garbled).verdict == "inconclusive"


def test_throttling_is_retried_and_kept_off_the_agents_clock(project):
    refusals = [429] * 3

    async def handle(request):
        return Response("", refusals.pop()) if refusals else JSONResponse(reply_to(await request.json()))

    project.configure(trials=1).cases(order_cases(1))
    # The three waits come to at least 0.7 s.
    assert over_http(project, handle, timeout_s=0.6).passed


def streamed(payload):
    yield "Looking."
    yield reply_to(payload)


def crashing(payload):
    yield reply_to(payload)
    raise KeyError("late")


@pytest.mark.parametrize(
    ("entrypoint", "verdict"),
    [
        (reply_to, "pass"),
        (streamed, "pass"),
        (crashing, "fail"),
        (lambda payload: 1 / 0, "fail"),
        (lambda payload: "Hi", "inconclusive"),
    ],
)
def test_agentcore_replies(project, agentcore, entrypoint, verdict):
    agentcore.apps["2"] = runtime(entrypoint)
    assert project.configure(agent={"agentcore": ARN, "endpoint": "staging"}).evaluate().verdict == verdict
    assert len({session for _, session, _ in agentcore.invocations}) == len(agentcore.invocations) == 6
    assert project.last.plan.agent_version == "2"


def test_agentcore_retries_only_what_never_arrived_and_notices_a_new_version(project, agentcore):
    agentcore.apps["2"] = runtime(reply_to)
    agentcore.refusals = [
        (429, "ThrottlingException"),
        (409, "RetryableConflictException"),
        (500, "InternalServerException"),
    ]
    project.configure(agent={"agentcore": ARN, "endpoint": "staging"}, trials=1).cases(order_cases(1))
    assert (project.evaluate().verdict, len(agentcore.invocations)) == ("inconclusive", 3)
    agentcore.apps["2"] = runtime(lambda payload: agentcore.endpoints.update(staging="3") or reply_to(payload))
    assert "changed while its trials ran" in project.evaluate().notes[0]


@pytest.mark.parametrize(("delivered", "verdict"), [(slice(None), "pass"), (slice(-1), "inconclusive")])
def test_agentcore_tool_calls_can_come_from_spans(project, agentcore, aws, delivered, verdict):
    logs, stream = aws_client("logs"), {"logGroupName": "/aws/bedrock-agentcore/runtimes/shop-abcde12345-staging"}
    logs.create_log_group(**stream)
    logs.create_log_stream(**stream, logStreamName="s")

    def traced(payload):
        turn = Turn(input=payload["prompt"], output="Done", tool_calls=[ToolCall(**reply_to(payload)["tool_calls"][0])])
        transcript = Transcript(case_id="", session_id=payload["session_id"], started_at=time.time(), turns=[turn])
        records = list(to_records(transcript, service="shop.staging"))[delivered]
        events = [{"timestamp": int(time.time() * 1000), "message": json.dumps(record)} for record in records]
        logs.put_log_events(**stream, logStreamName="s", logEvents=events)
        return {"result": "Done"}

    agentcore.apps["2"] = runtime(traced)
    agent = {
        "agentcore": ARN,
        "endpoint": "staging",
        "tool_calls_from": "spans",
        "spans_wait_s": 5 if verdict == "pass" else 0.5,
    }
    assert project.configure(agent=agent, trials=1).evaluate().verdict == verdict
