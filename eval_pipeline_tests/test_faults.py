import json
import random
import resource
import signal
import time
from collections import Counter

import pytest
from starlette.responses import Response

from eval_pipeline.common.errors import StoreError
from eval_pipeline.evaluation.stored import find_evaluation
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.servers.proxy import proxy

ONE_WRONG = "if 'A1003' in text: reply['tool_calls'] = []"


def stored_trials(project):
    texts = [path.read_text() for path in project.folder.glob(".eval-pipeline/evaluations/*/*/trials/*")]
    return [json.loads(line) for text in texts for line in text.split("\n")[:-1]]


def wait_for_calls(project, process, count):
    while len(project.agent_calls) < count and process.poll() is None:
        time.sleep(0.005)


@pytest.mark.slow
def test_twenty_kills_give_the_unbroken_verdict_and_pay_for_no_stored_trial_twice(project):
    project.cases(order_cases(60)).configure(trials=5, agent={"python": "agent:respond", "concurrency": 2})
    project.agent(f"time.sleep(0.02)\n{ONE_WRONG}")
    rng = random.Random(0)
    for _ in range(20):
        process = project.spawn("gate", "--resume")
        if rng.random() < 0.6:
            wait_for_calls(project, process, len(project.agent_calls) + rng.randint(1, 40))
        else:
            time.sleep(rng.uniform(1, 3.5))
        process.kill()
        process.wait()
    before, stored = len(project.agent_calls), len(stored_trials(project))
    resumed = project.gate("--resume")
    assert len(project.agent_calls) - before == 300 - stored
    assert Counter(Counter((each["case_id"], each["trial"]) for each in stored_trials(project)).values()) == {1: 300}
    assert resumed["layers"] == project.gate()["layers"] and resumed["failing_cases"] == ["order-3"]


@pytest.mark.slow
def test_ctrl_c_stops_a_hung_run_and_says_how_to_resume(project):
    project.agent("while 'A1002' in text and (HERE / 'hang').exists(): time.sleep(1)").write("hang", "")
    process = project.spawn("gate")
    wait_for_calls(project, process, 6)
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert "--resume" in process.communicate(timeout=30)[0] and process.returncode == 3
    (project.folder / "hang").unlink()
    assert (project.gate("--resume")["verdict"], len(project.agent_calls)) == ("pass", 8)


@pytest.mark.slow
def test_two_gates_at_once_keep_their_own_evidence(project):
    project.agent("if variant == 'bad': reply['tool_calls'] = []")
    processes = [project.spawn("gate", "--variant", variant) for variant in ("good", "bad", "good")]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 1, 0], outputs
    assert len(stored_trials(project)) == 18


@pytest.mark.slow
def test_a_full_disk_gives_no_verdict_and_loses_no_stored_trial(project):
    project.cases(order_cases(20)).agent("reply['output'] += 'x' * 100_000")
    # A file size limit makes writes fail part of the way through, as a full disk does.
    process = project.spawn("gate", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_550_000,) * 2))
    assert "Cannot write" in process.communicate()[0] and process.returncode == 3
    before, stored = len(project.agent_calls), len(stored_trials(project))
    assert project.gate("--resume")["verdict"] == "pass"
    assert stored >= 15 and len(project.agent_calls) - before == 40 - stored


@pytest.mark.parametrize("journal", ["trials", "grades"])
def test_a_cut_off_record_is_made_again(project, journal):
    whole = project.cases(order_cases(4)).agent(ONE_WRONG).evaluate()
    [path] = project.folder.glob(f".eval-pipeline/evaluations/*/*/{journal}/*")
    path.write_bytes(path.read_bytes()[:-30])
    assert (project.evaluate(resume=True).layers, len(project.agent_calls)) == (whole.layers, 8)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:50], "is damaged"),
        (lambda text: text.replace('"format":1', '"format":2', 1), "newer release"),
    ],
)
def test_a_damaged_or_newer_record_is_refused(project, damage, message):
    project.evaluate()
    [path] = project.folder.glob(".eval-pipeline/evaluations/*/*/plan.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(StoreError, match=message):
        find_evaluation(project.workspace.store, "latest")


@pytest.mark.slow
def test_s3_failing_three_requests_in_ten_changes_nothing(project, bucket, aws, monkeypatch):
    rng = random.Random(2)
    with serve(proxy(aws, lambda request, body: Response("", 503) if rng.random() < 0.3 else None)) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", url)
        verdict = project.configure(store=bucket, trials=1).cases(order_cases(4)).agent(ONE_WRONG).evaluate()
    assert (verdict.failing_cases, verdict.missing_trials, len(project.agent_calls)) == (["order-3"], 0, 4)


def test_credentials_expiring_mid_run_are_inconclusive_and_resumable(project, model):
    model.fault = lambda asked: "expired" if model.counts["agent"] >= 4 else None
    project.strands_agent().settings["agent"]["concurrency"] = 1
    assert project.configure().evaluate().verdict == "inconclusive"
    model.fault = lambda asked: None
    assert (project.evaluate(resume=True).verdict, model.counts["agent"]) == ("pass", 12)
