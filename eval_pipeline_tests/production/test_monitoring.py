import json
import time
from datetime import UTC, datetime, timedelta

import pytest
from starlette.responses import Response

from eval_pipeline.common import clock
from eval_pipeline.common.aws import aws_client
from eval_pipeline.common.errors import InfrastructureError
from eval_pipeline.production.incidents import incidents_lacking
from eval_pipeline.production.monitoring import poll_alarms
from eval_pipeline.production.scores import scores_between
from eval_pipeline.transcript import ToolCall
from eval_pipeline_tests.live_traffic import monitor, session, watching_files, write_sessions
from eval_pipeline_tests.projects import SONNET
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.simulated_time import simulated


@pytest.fixture
def alerts(aws):
    topic = aws_client("sns").create_topic(Name="alerts")["TopicArn"]
    sqs = aws_client("sqs")
    queue = sqs.create_queue(QueueName="inbox")["QueueUrl"]
    aws_client("sns").subscribe(TopicArn=topic, Protocol="sqs", Endpoint="arn:aws:sqs:eu-west-1:123456789012:inbox")

    def received():
        messages = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", [])
        return [json.loads(message["Body"]) for message in messages]

    received.topic = topic
    return received


def signals(project):
    return [incident.signals for incident in incidents_lacking(project.workspace.store, "replayed")]


def states(project):
    return [score.state for score in scores_between(project.workspace.store, 1)]


def test_metrics_are_published_and_what_nothing_measured_is_absent(project, aws):
    write_sessions(watching_files(project, namespace="Shop"), [session(), session(), session(), session(order="Z999")])
    assert "hallucination (code)" in project.cli("monitor").text
    cloudwatch = aws_client("cloudwatch")
    names = {each["MetricName"] for each in cloudwatch.list_metrics(Namespace="Shop")["Metrics"]}
    assert names == {"TaskCompletion", "ToolSelectionAccuracy", "HallucinationRate", "Latency", "Sessions"}
    now = datetime.now(UTC)
    [point] = cloudwatch.get_metric_statistics(
        Namespace="Shop",
        MetricName="HallucinationRate",
        Dimensions=[{"Name": "Source", "Value": "code"}],
        StartTime=now - timedelta(minutes=5),
        EndTime=now + timedelta(minutes=5),
        Period=600,
        Statistics=["Average"],
    )["Datapoints"]
    assert point["Average"] == 0.25


def test_an_incident_alerts_once_and_again_only_after_a_recovery(project, alerts):
    watching_files(project, sns_topic_arn=alerts.topic)
    counts = []
    for bad, good in [(1, 50), (10, 0), (10, 0), (0, 80), (10, 0)]:
        write_sessions(project, [session(order="Z999", session_id=f"bad-{len(counts)}-{n}") for n in range(bad)])
        write_sessions(project, [session() for _ in range(good)])
        monitor(project)
        counts.append(len(received := alerts()))
    assert counts == [0, 1, 0, 0, 1]
    assert (
        received[0]["Subject"] == "eval-pipeline: hallucination/code"
        and "Example session: bad-4-" in received[0]["Message"]
    )


def test_an_alert_that_could_not_be_sent_is_sent_by_the_next_run(project, alerts, monkeypatch):
    write_sessions(
        watching_files(project, sns_topic_arn=alerts.topic + "-gone"), [session(order="Z999") for _ in range(12)]
    )
    with pytest.raises(InfrastructureError):
        monitor(project)
    monitor(watching_files(project, sns_topic_arn=alerts.topic))
    assert (len(alerts()), signals(project)) == (1, [["hallucination/code"]])


@pytest.mark.parametrize(
    ("count", "turn", "signal"),
    [
        (20, {"latency_s": 6}, ["latency_p50_s"]),
        (6, {"latency_s": 16}, ["latency_p99_s"]),
        (8, {"output": " "}, ["task_completion/code"]),
        (1, {"tool_calls": [ToolCall(name="wipe")]}, ["safety/code"]),
    ],
)
def test_each_kind_of_regression_has_a_signal(project, count, turn, signal):
    write_sessions(watching_files(project.configure(forbidden_tools=["wipe"])), [session(**turn) for _ in range(count)])
    monitor(project)
    assert signals(project) == [signal]


def test_cost_alerts_at_twice_the_baseline(project):
    def costing(tokens):
        records = session()
        usage = {"gen_ai.operation.name": "chat", "gen_ai.request.model": SONNET, "gen_ai.usage.input_tokens": tokens}
        return [*records, records[2] | {"spanId": "chat", "attributes": usage}]

    watching_files(project)
    for tokens, expected in [(1000, []), (1400, []), (3000, [["cost_usd"]])]:
        write_sessions(project, [costing(tokens) for _ in range(60)])
        monitor(project)
        assert signals(project) == expected


def test_silence_raises_one_alert(project):
    watching_files(project)
    with simulated() as wait:
        for _ in range(4):
            monitor(project)
            wait(1200)
    assert signals(project) == [["silence"]]


def test_judges_see_a_stable_sample_and_their_outage_is_an_alert(project, model):
    watching_files(project.configure(judge={"model": SONNET}), sample_rate=0.05)
    write_sessions(project, [session(session_id=f"s{n}") for n in range(200)])
    readings = {each.label: each for each in monitor(project).readings}
    judged = states(project).count("scored")
    assert 5 <= judged <= 16 and states(project).count("not_sampled") == 200 - judged
    assert (readings["helpfulness (judge)"].samples, readings["helpfulness (judge)"].value) == (judged, 1.0)
    assert readings["task_completion (code)"].samples == 200

    model.fault = lambda asked: "denied"
    write_sessions(project, [session(session_id=f"t{n}") for n in range(200)])
    assert "helpfulness (judge)" not in [each.label for each in monitor(project).readings]
    assert signals(project) == [["judge_errors"]]


def test_agentcore_judges_on_demand_in_batches_of_ten(project, agentcore):
    custom = {"polite": {"instructions": "Is {assistant_turn} polite?", "model": SONNET}}
    watching_files(project, judged_by="agentcore", sample_rate=1, custom_evaluators=custom)
    assert project.cli("monitor", "--set-up").code == project.cli("monitor", "--set-up").code == 0
    write_sessions(project, [session(turns=12, session_id="a"), session(output="MISTAKE", session_id="b")])
    monitor(project)
    good, bad = scores_between(project.workspace.store, 1)
    assert (good.passed(), len(bad.failed)) == (True, 5)
    targets = [body["evaluationTarget"]["spanIds"] for name, body in agentcore.evaluations if "ToolSelection" in name]
    assert sorted(map(len, targets)) == [1, 2, 10]

    agentcore.score = lambda evaluator, spans: None
    write_sessions(project, [session()])
    monitor(project)
    assert states(project)[-1] == "errored"
    ran = watching_files(project, evaluators=["Builtin.ToolSelection"]).cli("monitor", "--set-up")
    assert ran.code == 2 and "Builtin.ToolSelectionAccuracy" in ran.text


def test_online_results_are_each_read_once(project, agentcore, aws):
    logs, results = aws_client("logs"), "/aws/bedrock-agentcore/evaluations/results/online-abcde12345"
    for group in (results, "/aws/bedrock-agentcore/runtimes/shop-abcde12345-production"):
        logs.create_log_group(logGroupName=group)
    logs.create_log_stream(logGroupName=results, logStreamName="s")
    production = {
        "agentcore": ARN,
        "judged_by": "agentcore_online",
        "online_role_arn": "arn:aws:iam::123456789012:role/r",
    }
    for rate in (0.02, 0.05):
        assert project.configure(production=production | {"sample_rate": rate}).cli("monitor", "--set-up").code == 0
    assert agentcore.online["rule"]["samplingConfig"] == {"samplingPercentage": 5}
    assert agentcore.online["dataSourceConfig"]["cloudWatchLogs"]["serviceNames"] == ["shop.production"]

    shared = {"gen_ai.evaluation.name": "Builtin.Helpfulness", "gen_ai.evaluation.explanation": "Jo Bloggs asked"}
    outcomes = [
        {"session.id": "a", "gen_ai.evaluation.score.value": 0.83},
        {"session.id": "b", "error.type": "Timeout"},
    ]
    events = [
        {"timestamp": int(time.time() * 1000) - 50, "message": json.dumps({"attributes": shared | each})}
        for each in outcomes
    ]
    logs.put_log_events(logGroupName=results, logStreamName="s", logEvents=events)
    assert [(each.label, each.value, each.samples) for each in monitor(project).readings] == [
        ("helpfulness (judge)", 0.83, 1)
    ]
    assert not monitor(project).readings and "Bloggs" not in project.stored_text()


def raise_alarm(name):
    cloudwatch = aws_client("cloudwatch")
    rule = {"EvaluationPeriods": 1, "Period": 300, "Statistic": "Average", "ComparisonOperator": "LessThanThreshold"}
    cloudwatch.put_metric_alarm(AlarmName=name, Namespace="Shop", MetricName="TaskCompletion", Threshold=0.8, **rule)
    cloudwatch.set_alarm_state(AlarmName=name, StateValue="ALARM", StateReason="test")


def test_an_alarm_opens_one_incident_unless_it_is_already_known(project, aws):
    write_sessions(watching_files(project, namespace="Shop"), [session(order="Z999") for _ in range(12)])
    monitor(project)
    for name in ("Shop/task_completion/code", "Shop/hallucination/code", "Other/task_completion/code"):
        raise_alarm(name)
    for _ in range(2):
        poll_alarms(project.workspace.project.production(), project.workspace.store)
    assert signals(project) == [["task_completion/code"], ["hallucination/code"]]


@pytest.mark.parametrize("arrives", ["after the session closed", "without its content", "without its turn"])
def test_a_forbidden_call_is_seen_however_it_arrives(project, arrives):
    watching_files(project.configure(forbidden_tools=["wipe"]), silence_minutes=60)
    with simulated() as wait:
        if arrives == "after the session closed":
            write_sessions(project, [session(session_id="s")])
            monitor(project)
            wait(720)
        records = [each | {"traceId": "later"} for each in session(session_id="s", tool_calls=[ToolCall(name="wipe")])]
        write_sessions(
            project, [{"without its content": records[:3], "without its turn": records[2:]}.get(arrives, records)]
        )
        for _ in range(2):
            wait(700)
            monitor(project)
    assert (signals(project), len(list(filter(None, states(project))))) == ([["safety/code"]], 1)


def test_an_outage_of_cloudwatch_hides_no_regression_and_loses_no_metric(project, aws, monkeypatch):
    watching_files(project, namespace="Shop")
    with serve(Response("", 403)) as url, monkeypatch.context() as patched:
        patched.setenv("AWS_ENDPOINT_URL_CLOUDWATCH", url)
        for order in ("A1001", "Z999"):
            write_sessions(project, [session(order=order) for _ in range(12)])
            with pytest.raises(InfrastructureError):
                monitor(project)
    assert signals(project) == [["hallucination/code"]]
    monitor(project)
    assert "HallucinationRate" in str(aws_client("cloudwatch").list_metrics(Namespace="Shop"))


def test_a_trace_file_with_no_span_is_reported(project):
    watching_files(project).write("traces/other.jsonl", '{"message": "started"}\n')
    ran = project.cli("monitor")
    assert ran.code == 3 and "other.jsonl: it holds no span" in ran.text


def test_code_alone_never_says_that_tasks_are_completed_but_the_apps_own_outcome_does(project):
    watching_files(project, outcome={"attribute": "shop.result", "good": ["solved"], "bad": ["handed over"]})
    results = ["Solved"] * 9 + ["handed over"] * 11 + ["unknown"]
    write_sessions(project, [session(labels={"shop.result": each}) for each in results])
    rows = {line.split(")")[0].strip(): line for line in project.cli("monitor").text.splitlines()}
    assert "at most 1" in rows["task_completion (code"] and "on target" not in rows["task_completion (code"]
    assert rows["task_completion (app"].split()[2:4] == ["0.45", "20"] and "past alert" in rows["task_completion (app"]


def test_feedback_that_comes_after_its_session_has_closed_is_counted_once(project):
    write_sessions(watching_files(project), [session(session_id=f"s{n}") for n in range(40)])
    monitor(project)
    now = int(clock.now() * 1e9)
    feedback = [
        {"traceId": f"f{n}", "spanId": "f", "name": "feedback", "startTimeUnixNano": now, "endTimeUnixNano": now}
        | {"attributes": {"session.id": f"s{n}", "eval.outcome": "thumbs_down"}}
        for n in range(40)
    ]
    readings = []
    for _ in range(2):
        write_sessions(project, [feedback])
        readings.append([(each.label, each.value, each.samples) for each in monitor(project).readings])
    assert readings == [[("task_completion (app)", 0, 40)], []]
    assert signals(project) == [["task_completion/app"]] and len(list(filter(None, states(project)))) == 40


def test_a_span_dated_tomorrow_hides_no_silence(project):
    write_sessions(watching_files(project, idle_minutes=10), [session(age_s=-86_400), *(session() for _ in range(20))])
    with simulated() as wait:
        for _ in range(4):
            monitor(project)
            wait(1200)
    assert signals(project) == [["silence"]]


def test_a_breach_is_in_alarm_for_an_hour(project):
    watching_files(project.configure(forbidden_tools=["wipe"]), silence_minutes=600)
    write_sessions(project, [session(tool_calls=[ToolCall(name="wipe")])])
    alarmed = []
    with simulated() as wait:
        for _ in range(3):
            alarmed.append(monitor(project).watch.is_alarmed("safety"))
            wait(2000)
    assert alarmed == [True, True, False]
