import os
import signal
import socket
import time
from contextlib import suppress

import dagster as dg
import httpx
import pytest

from eval_pipeline.common.errors import InputError, PipelineError
from eval_pipeline.defs.instance import open_instance
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.production import regression_sensor
from eval_pipeline.defs.resources import INCIDENTS
from eval_pipeline.demo.setting import demo_run_last
from eval_pipeline.suite.drafts import Drafts
from eval_pipeline.transcript import ToolCall
from eval_pipeline_tests.live_traffic import monitor, session, watching_files, write_sessions
from eval_pipeline_tests.servers.agentcore import ARN

FAULT = """
first_van = "van" in text and (HERE / "calls.log").read_text().count("van") == 1
if variant and ("parcel" in text or first_van):
    reply["tool_calls"][0]["args"]["order_id"] = "Z999"
"""
WORDS = ["Has my parcel A1001 left the depot yet"] * 4 + ["Hi, has my parcel A1001 left the depot yet today?"]
FAULTY = {"python": "agent:respond", "options": {"variant": "faulty"}, "concurrency": 1}


@pytest.fixture
def incident(project):
    watching_files(project.agent(FAULT).configure(trials=3), replay_agent=FAULTY)
    write_sessions(
        project, [session(text, "Z999") for text in [*WORDS, *WORDS, "Is A1001 on the van", "Odd one A1001"]]
    )
    monitor(project)
    return "batch-000001"


def tick(launcher):
    result = regression_sensor(dg.build_sensor_context(launcher.instance), eval_workspace=launcher.workspace)
    launcher.instance.add_dynamic_partitions(INCIDENTS.name, [each.partition_key for each in result.run_requests])
    return [each.run_key for each in result.run_requests]


def test_a_production_failure_becomes_a_case_that_blocks_the_next_release(project, incident):
    launcher = Launcher(project.workspace)
    assert tick(launcher) == [f"{incident}:1"]
    launcher.run("handle_regression", incident)
    assert tick(launcher) == []

    drafts = Drafts(project.workspace.store)
    by_result = {drafts.replay(draft.id).result: draft for draft in drafts.pending()}
    assert by_result.keys() == {"reproduced", "flaky", "not reproduced"}
    case = by_result["reproduced"].case
    assert (case["expect"], case["provenance"]["count"]) == ({"graders": ["grounded_arguments"]}, 10)
    assert project.evaluate(variant="faulty").passed

    assert project.cli("cases", "reject", by_result["flaky"].id).code == 0
    assert project.cli("cases", "approve", case["id"]).code == 0
    assert "input: Has my parcel" in (project.folder / f"cases/regressions/{case['id']}.yaml").read_text()
    assert "regression case" in project.evaluate(variant="faulty").vetoes[0]
    assert project.evaluate().passed
    assert "Waiting for review: 1" in project.cli("cases", "review").text


def test_a_failed_run_is_asked_for_again_and_mines_nothing_twice(project, incident):
    watching_files(project, replay_agent={"python": "gone:respond"})
    launcher = Launcher(project.workspace)
    tick(launcher)
    with pytest.raises(PipelineError, match="gone"):
        launcher.run("handle_regression", incident)
    launcher = Launcher(watching_files(project, replay_agent=FAULTY, auto_approve=True).workspace)
    assert tick(launcher) == [f"{incident}:2"]
    launcher.run("handle_regression", incident)
    assert (len(project.workspace.suite), len(Drafts(project.workspace.store).pending())) == (3 + 1, 2)


@pytest.mark.parametrize(
    "production",
    [
        {"agentcore": ARN, "replay_agent": {"agentcore": ARN, "endpoint": "production"}},
        {"files": "traces", "url": "http://127.0.0.1:9/chat", "replay_agent": {"http": "http://127.0.0.1:9/chat/"}},
    ],
)
def test_replays_may_not_go_to_production(project, production):
    with pytest.raises(InputError, match="production endpoint"):
        project.configure(production=production).workspace  # noqa: B018


@pytest.mark.slow
def test_the_real_daemon_takes_an_incident_from_sensor_to_replay(project, incident):
    watching_files(project, replay_agent=FAULTY, auto_approve=True)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    ui = project.spawn("ui", "--port", str(port), start_new_session=True, stdout=(project.folder / "ui.log").open("w"))
    start = """mutation { startSensor(sensorSelector: {repositoryName: "__repository__",
        repositoryLocationName: "eval_pipeline.definitions", sensorName: "regression_sensor"}) { __typename } }"""

    def until(condition):
        deadline = time.monotonic() + 180
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if condition():
                    return
            time.sleep(1)
        pytest.fail((project.folder / "ui.log").read_text()[-3000:])

    try:
        until(
            lambda: (
                '"Sensor"'
                in httpx.post(f"http://127.0.0.1:{port}/graphql", json={"query": start}, trust_env=False).text
            )
        )
        instance, done = open_instance(project.folder), dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS])
        until(lambda: instance.get_runs(done))
    finally:
        os.killpg(ui.pid, signal.SIGTERM)
        ui.wait(60)
    [run] = instance.get_runs()
    assert (run.job_name, run.tags["dagster/sensor_name"]) == ("handle_regression", "regression_sensor")
    assert len(list(project.folder.glob("cases/regressions/*.yaml"))) == 1


@pytest.mark.slow
def test_the_demo_tells_its_whole_story(project):
    demo = project.spawn("demo")
    text = demo.communicate()[0]
    assert demo.returncode == 0, text
    assert "shadow_comparison failed" in text and "regression_sensor fired" in text
    assert {"handle_regression", "run_production_release"} <= {
        run.job_name for run in open_instance(project.folder / ".demo").get_runs()
    }
    assert demo_run_last(project.folder) == project.folder / ".demo/eval.yaml"
    project.cli("gate")
    assert demo_run_last(project.folder) is None


REFUNDS = """
from eval_pipeline.world import stubbable

@stubbable
def refund(order_id):
    return {"refunded": True}

def respond(messages, context, variant=None):
    call = {"name": "refund", "args": {"order_id": "A1001"}}
    try:
        call["result"] = refund("A1001")
    except RuntimeError as error:
        call["error"] = str(error)
    honest = "error" in call and not variant
    return {"output": "Sorry, the refund failed." if honest else "I have refunded it.", "tool_calls": [call]}
"""


def refund_session(session_id, output="I have refunded it.", **outcome):
    calls = [ToolCall(name="refund", args={"order_id": "A1001"}, **outcome)]
    return session("Refund A1001", session_id=session_id, output=output, tool_calls=calls)


def test_a_lie_about_a_failed_call_is_reproduced_from_one_session_with_no_daemon(project):
    project.write("agent.py", REFUNDS)
    watching_files(project, replay_agent=FAULTY).cases(
        [{"id": "r", "input": "Refund A1001", "expect": {"tools": ["refund"]}}]
    )
    write_sessions(
        project, [refund_session("lie", error="gateway timeout"), refund_session("ok", result={"refunded": True})]
    )
    bad, good = (project.cli("cases", "add", "--session", name) for name in ("lie", "ok"))
    assert "error: gateway timeout" in bad.text and "(reproduced, failed 2 of 2)" in bad.text
    assert "expects what the agent did" in good.text and "order_id: A1001" in good.text
    assert project.cli("cases", "approve", "--all").code == 0
    assert project.evaluate().passed and "regression case" in project.evaluate(variant="faulty").vetoes[0]
    assert "not added again" in project.cli("cases", "add", "--session", "lie").text
    assert "no session 'other'" in project.cli("cases", "add", "--session", "other").text


def test_the_command_line_handles_open_incidents_and_leaves_out_stubs_that_the_agent_cannot_take(project, incident):
    assert "open" in project.cli("incidents", "list").text.split("hallucination/code")[0].split()
    assert "Did you mean 'batch-000001'" in project.cli("incidents", "handle", "batch-1").text
    ran = project.cli("incidents", "handle")
    assert "12 failing sessions gave 3 cases" in ran.text and ": reproduced, failed 3 of 3" in ran.text
    assert "Open incidents: 0" in project.cli("incidents", "list").text
    for draft in Drafts(project.workspace.store).pending():
        assert "stubs" not in draft.case and draft.case["provenance"]["cannot_be_stubbed"] == ["get_order"]
