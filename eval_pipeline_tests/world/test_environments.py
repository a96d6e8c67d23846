"""Each trial has a world of its own, whatever the adapter and however the trial ends."""

import json
import signal
import sqlite3
import textwrap

import pytest
import sqlalchemy
from sqlalchemy.orm import Session
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from eval_pipeline.world import database_state
from eval_pipeline_tests.projects import SONNET, order_cases
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.trials.test_adapters import reply_to, runtime
from eval_pipeline_tests.trials.test_nested_agents import team
from eval_pipeline_tests.trials.test_worker import eventually

WORLD = """
import asyncio, contextlib, contextvars, os, time, uuid
from pathlib import Path

CURRENT = contextvars.ContextVar("folder")

def at(step):
    if (Path(__file__).parent / f"break-{{step}}").exists(): {fault}

@contextlib.{prefix}contextmanager
{keyword}def fresh(setup, context):
    at("setup")
    folder = Path(__file__).parent / "worlds" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    context["folder"], token = str(folder), CURRENT.set(folder)
    try:
        yield lambda: at("read") or {{"given": setup, "made": sorted(os.listdir(folder))}}
    finally:
        folder.rename(folder.with_suffix(".gone"))
        at("teardown")
"""
CASE = order_cases(1, state={"given": {"n": 1}, "made": ["seen"]})[0] | {"setup": {"n": 1}}
ACTS = "assert 'n' not in context; (Path(context['folder']) / 'seen').mkdir()"


def in_world(project, asynchronous=False, fault="raise KeyError('broken')", **settings):
    words = {"prefix": "async", "keyword": "async "} if asynchronous else {"prefix": "", "keyword": ""}
    project.write("world.py", WORLD.format(fault=fault, **words))
    return project.cases([CASE]).configure(environment="world:fresh", **settings)


def worlds(project):
    return [path.suffix for path in project.folder.glob("worlds/*")]


@pytest.mark.parametrize("async_world", [False, True])
@pytest.mark.parametrize("async_agent", [False, True])
def test_a_local_agent_shares_its_process_and_context_with_its_world(project, async_world, async_agent):
    source = project.agent("import world; (world.CURRENT.get() / 'seen').mkdir()").folder / "agent.py"
    source.write_text(source.read_text().replace("def respond", "async " * async_agent + "def respond"))
    assert in_world(project, async_world).evaluate().passed and worlds(project) == [".gone"] * 2


@pytest.mark.parametrize("async_world", [False, True])
def test_a_strands_factory_is_called_inside_its_world(project, async_world):
    body = "import os; folder = context['folder']\nreturn delegating(lambda: os.mkdir(folder + '/seen'))"
    team(project, body, {"tools": []})
    case = CASE | {"expect": CASE["expect"] | {"tools": ["delegate"]}}
    assert in_world(project, async_world).cases([case]).evaluate().passed and worlds(project) == [".gone"] * 2


def acting(payload):
    from pathlib import Path

    assert list(payload["context"]) == ["folder"]
    (Path(payload["context"]["folder"]) / "seen").mkdir()
    return reply_to(payload)


def test_remote_agents_are_told_where_their_world_is_and_take_no_stubs(project, agentcore):
    async def handle(request):
        return JSONResponse(acting(await request.json()))

    agentcore.apps["2"] = runtime(acting)
    with serve(Starlette(routes=[Route("/", handle, methods=["POST"])])) as url:
        for agent in ({"http": url}, {"agentcore": ARN, "endpoint": "staging"}):
            assert in_world(project, agent=agent).evaluate().passed
            ran = project.cases([CASE | {"stubs": {"get_order": {"error": "down"}}}]).cli("gate")
            assert ran.code == 2 and "cannot reach the tools" in ran.text
    assert worlds(project) == [".gone"] * 4


@pytest.mark.parametrize("async_world", [False, True])
@pytest.mark.parametrize(
    "body", ["raise KeyError", "time.sleep(60)", "any(False for _ in iter(int, 1))", "os.popen('sleep 60').read()"]
)
def test_teardown_runs_after_a_crash_or_a_timeout(project, body, async_world):
    in_world(project, async_world, agent={"python": "agent:respond", "timeout_s": 0.5})
    assert project.agent(body).evaluate().verdict == "fail" and set(worlds(project)) == {".gone"}


@pytest.mark.parametrize(
    ("step", "fault"),
    [(step, "raise KeyError('broken')") for step in ("setup", "read", "teardown")]
    + [("setup", "time.sleep(60)"), ("setup", "os._exit(0)")],
)
def test_a_fault_in_the_environment_is_an_error_that_resume_mends(project, step, fault):
    marker = in_world(project, fault=fault, environment_timeout_s=1).agent(ACTS).write(f"break-{step}", "")
    verdict = project.evaluate()
    assert (verdict.verdict, verdict.failing_cases) == ("inconclusive", [])
    assert "the environment failed to" in verdict.problems[0].reasons[0] and "" not in worlds(project)
    marker.unlink()
    assert project.evaluate(resume=True).passed


def test_a_failed_teardown_does_not_erase_the_agents_failure(project):
    in_world(project).write("break-teardown", "")
    assert project.evaluate().failing_cases == ["order-0"]


def test_the_environments_time_is_not_the_agents(project):
    in_world(project, fault="time.sleep(0.6)", agent={"python": "agent:respond", "timeout_s": 0.5})
    project.agent(ACTS).write("break-setup", "")
    assert project.evaluate().passed


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "needs an `environment`"),
        ("def fresh(setup): yield", "must be callable as (setup, context)"),
        ("def fresh(setup, context): return {}", "must be a context manager"),
        ("def fresh(setup, context): yield {}", "must yield a function"),
        ("import nowhere", "Cannot import world:fresh"),
    ],
)
def test_a_missing_or_misshapen_environment_is_bad_input(project, source, message):
    project.cases([CASE])
    if source:
        project.configure(environment="world:fresh").write("world.py", source)
    ran = project.cli("gate")
    assert ran.code == 2 and message in ran.text


def test_a_large_state_is_stored_once_and_regraded_from_its_differences(project, model):
    source = """
    import time
    def fresh(setup, context):
        context["db"] = db = {"made": time.time(), "rows": {str(n): {"text": "x" * 100} for n in range(10_000)}}
        yield lambda: db
    """
    project.write("world.py", textwrap.dedent(source))
    project.agent("context['db']['rows']['7']['text'] = 'new'; context['db']['rows']['8']['text'] = 'stray'")
    expected = {"rows": {"7": {"text": "new"}, "9": {"text": "x" * 100}}}
    verdict = project.cases(order_cases(4, state=expected)).configure(environment="world:fresh", trials=5).evaluate()
    assert verdict.verdict == "fail"
    stored = [path.stat().st_size for path in project.folder.glob(".eval-pipeline/**/*.json*")]
    assert 1_000_000 < sum(stored) < 1_500_000
    project.configure(may_change=["rows.8"], judge={"model": SONNET}, layers={"reasoning": "off"})
    assert project.evaluate(regrade="latest").passed and len(project.agent_calls) == 20
    judged = [json.dumps(asked.body) for asked in model.asked if asked.role == "judge"]
    assert len(judged) == 8 and all("rows.8.text changed" in each for each in judged)


@pytest.mark.parametrize(("after", "verdict"), [({"n": 1}, "pass"), ({"n": 2}, "fail"), (None, "inconclusive")])
def test_recorded_trials_may_carry_state(project, after, verdict):
    messages = [{"role": "user", "content": "Add"}, {"role": "assistant", "content": "Done"}]
    states = [{"before": {"n": 0}, "after": after}, [{"n": 0}, after]] if after else [None, None]
    lines = [
        json.dumps({"case_id": "c", "trial": n, "messages": messages, "state": each}) for n, each in enumerate(states)
    ]
    project.cases([{"id": "c", "input": "Add", "expect": {"state": {"n": 1}}}])
    assert project.gate(project.write("trials.jsonl", "\n".join(lines)), command="grade")["verdict"] == verdict


def test_a_database_reads_alike_through_sqlite_and_sqlalchemy(tmp_path):
    path = tmp_path / "a #1?.db"
    connection = sqlite3.connect(path)
    connection.executescript("""
        CREATE TABLE "my ""orders" (id INTEGER PRIMARY KEY AUTOINCREMENT, status TEXT);
        CREATE TABLE lines (sku TEXT, order_id INTEGER, count INTEGER, PRIMARY KEY (order_id, sku));
        CREATE TABLE log (what TEXT);
        INSERT INTO "my ""orders" VALUES (7, 'new'); INSERT INTO lines VALUES ('pen', 7, 2);
        INSERT INTO log VALUES ('x');
    """)
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: connection)
    expected = {'my "orders': {"7": {"status": "new"}}, "lines": {"7/pen": {"count": 2}}, "log": [{"what": "x"}]}
    for database in (path, str(path), connection, engine, engine.connect(), Session(engine)):
        assert database_state(database) == expected
        assert database_state(database, ["log"]) == {"log": expected["log"]}
    with pytest.raises(LookupError, match="no table 'logs'"):
        database_state(path, ["logs"])
    for mistyped in (tmp_path / "mistyped.db", f"sqlite:///{path}"):
        with pytest.raises(FileNotFoundError, match="SQLAlchemy engine"):
            database_state(mistyped)


def test_a_reader_that_returns_nothing_is_an_error(project):
    in_world(project.agent("pass")).cases(order_cases(1, state={}))
    project.write("world.py", "def fresh(setup, context):\n    yield lambda: None\n")
    verdict = project.evaluate()
    assert verdict.verdict == "inconclusive" and "gave None" in verdict.model_dump_json()


def test_a_slow_async_teardown_is_not_stopped_with_the_agent(project):
    source = in_world(project, True, agent={"python": "agent:respond", "timeout_s": 0.3}).folder / "world.py"
    source.write_text(source.read_text().replace("    finally:\n", "    finally:\n        time.sleep(0.3)\n"))
    assert project.agent("time.sleep(60)").evaluate().verdict == "fail" and worlds(project) == [".gone"] * 2


@pytest.mark.slow
def test_teardown_runs_on_ctrl_c(project):
    process = in_world(project).agent("time.sleep(60)").spawn("gate")
    assert eventually(lambda: len(project.agent_calls) == 2)
    process.send_signal(signal.SIGINT)
    assert "--resume" in process.communicate(timeout=30)[0] and worlds(project) == [".gone"] * 2
