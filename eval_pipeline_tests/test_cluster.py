"""dagster-celery with two workers, on Redis, PostgreSQL and moto's S3."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from eval_pipeline.defs.instance import open_instance
from eval_pipeline.evaluation.stored import evaluations
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline_tests.projects import SONNET, order_cases
from eval_pipeline_tests.servers.quotas import Bucket

pytestmark = pytest.mark.cluster
ONE_WRONG = (
    "reply['output'] += ' on ' + os.environ.get('MACHINE', 'none')\nif 'A1003' in text: reply['tool_calls'] = []"
)


def spare_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def start_postgres(cleanup):
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).resolve().parent
    folder, port = cleanup.enter_context(tempfile.TemporaryDirectory()), spare_port()
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(program, *arguments):
        subprocess.run([programs / program, "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

    run("initdb", "-U", "dagster", "-A", "trust", "--no-sync")
    run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "start")
    cleanup.callback(run, "pg_ctl", "-m", "immediate", "stop")
    return f"postgresql://dagster@127.0.0.1:{port}/postgres"


@pytest.fixture
def cluster(project, bucket, model):
    with ExitStack() as cleanup:

        def start(*command, log, **options):
            output = cleanup.enter_context((project.folder / log).open("w"))
            process = subprocess.Popen(
                command, cwd=project.folder, stdout=output, stderr=output, start_new_session=True, **options
            )
            cleanup.callback(stop, process)
            return process

        port = spare_port()
        start("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", log="redis.log")
        queue = {"broker": f"redis://127.0.0.1:{port}/0", "backend": f"redis://127.0.0.1:{port}/1"}
        project.write("dagster.yaml", dump_yaml({"storage": {"postgres": {"postgres_url": start_postgres(cleanup)}}}))
        project.write("celery.yaml", dump_yaml({"execution": {"celery": queue}}))
        open_instance(project.folder)
        project.configure(store=bucket, execution={"executor": "celery", "shards": 2, "config": queue})
        programs = Path(sys.executable).parent
        environment = os.environ | {
            "DAGSTER_HOME": str(project.folder / ".dagster"),
            "PATH": f"{programs}:{os.environ['PATH']}",
        }
        worker = ["dagster-celery", "worker", "start", "-A", "dagster_celery.app", "-y", "celery.yaml"]
        one_at_a_time = ["--", "--concurrency=1", "--prefetch-multiplier=1"]
        workers = [
            start(*worker, "-n", name, *one_at_a_time, log=f"{name}.log", env=environment | {"MACHINE": name})
            for name in ("one", "two")
        ]
        until(lambda: all("ready." in (project.folder / f"{name}.log").read_text() for name in ("one", "two")))
        yield workers


def transcripts(project):
    return list(next(evaluations(project.workspace.store)).every_transcript())


def test_two_workers_give_the_in_process_verdict_and_share_the_quota(project, cluster, model):
    model.quota = Bucket(20)
    judged = {"reasoning": "off", "output_quality": {"graders": ["output"]}}
    project.cases(order_cases(40)).configure(trials=5, judge={"model": SONNET}, layers=judged)
    spread = project.agent(f"time.sleep(0.3)\nreply['output'] += uuid.uuid4().hex\n{ONE_WRONG}").gate()
    assert {each.output.split()[-1] for each in transcripts(project)} == {"one", "two"}
    assert model.counts["judge"] == 200 and model.counts["throttle"] < 40
    model.quota = None
    assert spread["layers"] == project.configure(execution={}).gate()["layers"]


def test_a_killed_worker_ends_the_run_and_costs_only_its_unfinished_trials(project, cluster):
    project.cases(order_cases(40)).agent(f"time.sleep(0.2)\n{ONE_WRONG}").configure(
        agent={"python": "agent:respond", "concurrency": 2}
    )
    gate = project.spawn("gate")
    until(
        lambda: len(project.agent_calls) > 30 and len({each.output.split()[-1] for each in transcripts(project)}) == 2
    )
    stop(cluster[0])
    assert "--resume" in gate.communicate(timeout=180)[0]
    assert project.gate("--resume")["failing_cases"] == ["order-3"]
    assert set(Counter(each.key for each in transcripts(project)).values()) == {1}
    assert 80 <= len(project.agent_calls) <= 81
