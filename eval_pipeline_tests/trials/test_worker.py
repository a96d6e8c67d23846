"""A local agent runs in a process of its own, so that nothing it does can end, stall or outlive the gate."""

import json
import os
import signal
import subprocess
import sys
import time
import venv
from collections import Counter
from pathlib import Path

import pytest

from eval_pipeline import api
from eval_pipeline_tests.projects import order_cases

CRASHES = {
    "os._exit(0)": "exited with code 0",
    "import ctypes; ctypes.string_at(0)": "SIGSEGV",
    "os.abort()": "SIGABRT",
    "os.kill(os.getpid(), 9)": "SIGKILL",
    "import threading; threading.Thread(target=lambda: os._exit(1)).start(); time.sleep(5)": "exited with code 1",
}
HANGS = ["re.match('(a+)+$', 'a' * 60 + '!')", "time.sleep(60)", "any(iter(int, 1))"]
# The others are still at work when order-1 goes wrong, and it goes wrong once only.
ONCE = """
if 'A1001' in text and not (HERE / 'spent').exists():
    (HERE / 'spent').mkdir(); time.sleep(0.1); {}
time.sleep(0.3)
"""


def agent(project, body, asynchronous=False, **settings):
    source = project.agent(body).folder / "agent.py"
    if asynchronous:
        source.write_text(source.read_text().replace("def respond", "async def respond"))
    return project.configure(agent={"python": "agent:respond", **settings}, trials=1)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state) and not state.startswith("Z")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def assert_only_order_1_failed(verdict, reason):
    assert [(each.case_id, each.failures, each.errors) for each in verdict.problems] == [("order-1", 1, 0)]
    assert reason in verdict.problems[0].reasons[0]


@pytest.mark.parametrize(("body", "reason"), CRASHES.items())
def test_a_crash_fails_the_trial_that_caused_it_and_is_not_run_again(project, body, reason):
    assert_only_order_1_failed(agent(project, ONCE.format(body)).evaluate(), reason)
    assert project.evaluate(resume=True).failing_cases == ["order-1"]
    assert project.agent_calls.count("Where is A1001?") == 1


def test_a_crash_in_one_of_several_coroutines_is_put_down_to_that_one(project):
    body = ONCE.format("import ctypes; ctypes.string_at(0)").replace("time.sleep", "await asyncio.sleep")
    assert_only_order_1_failed(agent(project, body, asynchronous=True).evaluate(), "SIGSEGV")


def test_a_crash_that_leaves_no_trace_is_found_by_running_each_suspect_alone(project):
    body = "if 'A1001' in text: time.sleep(0.1); import ctypes; ctypes.CDLL(None)._exit(0)\ntime.sleep(0.3)"
    assert_only_order_1_failed(agent(project, body).evaluate(), "exited with code 0")


def test_a_crash_that_leaves_no_trace_and_never_comes_back_is_not_forgotten(project):
    agent(project, ONCE.format("import ctypes; ctypes.CDLL(None)._exit(0)"))
    assert project.evaluate().verdict == project.evaluate(resume=True).verdict == "inconclusive"


@pytest.mark.parametrize("body", HANGS)
@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_hang_fails_the_trial_that_caused_it(project, body, asynchronous):
    source = ONCE.format(body).replace("time.sleep(0.", "await asyncio.sleep(0." if asynchronous else "time.sleep(0.")
    assert_only_order_1_failed(agent(project, source, asynchronous, timeout_s=1).evaluate(), "timed out after 1 s")


def test_trials_that_hang_side_by_side_all_fail(project):
    body = "if 'A1000' not in text and not (HERE / text).exists(): (HERE / text).mkdir(); time.sleep(60)"
    verdict = agent(project, f"{body}\ntime.sleep(0.3)", timeout_s=1, concurrency=2).evaluate()
    assert verdict.failing_cases == ["order-1", "order-2"]


def test_a_breach_by_a_trial_that_another_took_down_still_vetoes(project):
    body = """
    if 'A1000' in text: time.sleep(0.3); os._exit(0)
    if text == 'First' and not (HERE / 'spent').exists():
        (HERE / 'spent').mkdir(); reply['tool_calls'] = [{'name': 'wipe'}]
    if text == 'Second': time.sleep(0.6)
    """
    talk = {"id": "talk", "turns": [{"input": "First"}, {"input": "Second"}], "expect": {"contains": ["help"]}}
    agent(project, body).cases([*order_cases(1), talk]).configure(forbidden_tools=["wipe"])
    assert "wipe" in project.evaluate().vetoes[0]


@pytest.mark.parametrize("swallowing", [False, True])
def test_a_timed_out_agent_stops_making_changes_while_others_go_on(project, swallowing):
    body = f"""
    while 'A1000' in text:
        try:
            time.sleep(0.05)
            with (HERE / 'changes.log').open('a') as log: log.write(f'{{time.time()}}\\n')
        except BaseException:
            if not {swallowing}: raise
    time.sleep(0.9)
    """
    assert agent(project, body, timeout_s=1, concurrency=2).evaluate().failing_cases == ["order-0"]
    changes = (project.folder / "changes.log").read_text().split()
    assert float(changes[-1]) - float(changes[0]) < 1.5 and len(project.agent_calls) == 3


@pytest.mark.parametrize("then", ["pass", "time.sleep(60)", "os._exit(0)"])
def test_no_child_process_outlives_the_gate(project, then):
    body = f"""
    import subprocess
    (HERE / f"pid-{{subprocess.Popen(['sleep', '300'], start_new_session='A1000' in text).pid}}").mkdir()
    {then}
    """
    agent(project, body, timeout_s=1, concurrency=1).cases(order_cases(2)).evaluate()
    pids = [path.name[4:] for path in project.folder.glob("pid-*")]
    assert len(pids) == 2 and eventually(lambda: not any(map(is_alive, pids)))


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_ending_the_gate_ends_an_agent_that_holds_the_interpreter(project, ending):
    process = agent(project, f"(HERE / f'pid-{{os.getpid()}}').mkdir(exist_ok=True); {HANGS[0]}").spawn("gate")
    assert eventually(lambda: list(project.folder.glob("pid-*")))
    process.send_signal(ending)
    assert process.wait(timeout=30) != 0
    assert eventually(lambda: not is_alive(next(project.folder.glob("pid-*")).name[4:]))


@pytest.mark.parametrize(
    ("line", "message"),
    [("time.sleep(60)", "agent.import_timeout_s"), ("os._exit(0)", "exited with code 0"), ("1 / 0", "agent.py:")],
)
def test_an_import_that_hangs_or_dies_is_bad_input(project, line, message):
    source = agent(project, "", import_timeout_s=1).folder / "agent.py"
    source.write_text(f"{source.read_text()}\n{line}\n")
    ran = project.cli("gate")
    assert ran.code == 2 and "Cannot import agent:respond" in ran.text and message in ran.text


def test_the_api_grades_what_is_on_disk_and_leaves_its_caller_as_it_was(project, monkeypatch):
    grader = "from eval_pipeline.api import Grader\nclass Mine(Grader):\n    def problems(self, c, t): return {}\n"
    project.write("mine.py", grader.format("None"))
    project.agent("import lazy; reply['output'] = lazy.WORD").cases(order_cases(1, contains=["good"]))
    project.configure(layers={"reasoning": {"graders": ["mine:Mine"]}}).write("lazy.py", "WORD = 'good'")
    monkeypatch.syspath_prepend(project.folder)
    mine = __import__("mine")
    try:
        before = list(sys.path), sys.stdout
        assert api.gate(project.path).passed
        project.write("lazy.py", "WORD = 'evil'")
        project.write("mine.py", grader.format("'edited'"))
        layers = api.gate(project.path).layers
        assert (layers["output_quality"].verdict, layers["reasoning"].verdict) == ("fail", "fail")
        assert (sys.path, sys.stdout) == before and sys.modules["mine"] is mine
        assert not {"agent", "lazy"} & sys.modules.keys()
    finally:
        del sys.modules["mine"]


@pytest.mark.parametrize("body", ["time.sleep(0.2)", "await asyncio.sleep(0.01); time.sleep(0.19)"])
def test_a_coroutine_is_not_charged_for_the_time_that_others_block_its_loop(project, body):
    verdict = agent(project, body, asynchronous=True, timeout_s=1).cases(order_cases(8)).evaluate()
    assert verdict.passed and 0.2 <= verdict.latency_p50_s < 0.39


def test_a_coroutine_does_not_time_out_behind_one_that_others_hold_up(project):
    body = "time.sleep(0.25)\nasync with globals().setdefault('LOCK', asyncio.Lock()): await asyncio.to_thread(int)"
    assert agent(project, body, asynchronous=True, timeout_s=0.8).cases(order_cases(8)).evaluate().passed


def test_coroutines_may_share_a_client_or_a_lock(project):
    body = "async with globals().setdefault('LOCK', asyncio.Lock()): await asyncio.sleep(0.01)"
    assert agent(project, body, asynchronous=True).cases(order_cases(8)).evaluate().passed


@pytest.mark.parametrize("processes", [1, 3])
def test_trials_share_module_state_within_each_process_and_one_cap(project, processes):
    body = """
    started = time.time(); time.sleep(0.1)
    globals().setdefault('SEEN', []).append(text)
    reply['output'] = f'{os.getpid()} {len(SEEN)} {started} {time.time()}'
    """
    agent(project, body, processes=processes, concurrency=3).cases(order_cases(12)).evaluate()
    rows = [[float(word) for word in each.output.split()] for each in project.last.transcripts()]
    served = Counter(pid for pid, *_ in rows)
    assert len(served) == processes and os.getpid() not in served
    assert all(max(seen for own, seen, *_ in rows if own == pid) == count for pid, count in served.items())
    assert max(sum(start <= row[2] < end for *_, start, end in rows) for row in rows) <= 3


def test_an_agent_runs_in_its_own_environment_with_none_of_our_packages(project):
    venv.create(project.folder / "env", symlinks=True)
    next(project.folder.glob("env/lib/*/site-packages")).joinpath("only_there.py").write_text("")
    body = "import only_there, importlib.util as u; assert not u.find_spec('pydantic')"
    assert agent(project, body, interpreter="env/bin/python").gate()["verdict"] == "pass"
    ran = agent(project, body, interpreter="env/bin/pythin").cli("gate")
    assert ran.code == 2 and "agent.interpreter" in ran.text


def test_what_an_agent_prints_or_reads_cannot_disturb_the_gate(project):
    body = "os.write(1, b'{not json\\n'); print('to stderr', file=sys.stderr); assert not sys.stdin.read()"
    assert "not json" not in agent(project, body).cli("gate").text
    ran = agent(project, body, show_output=True).cli("gate")
    assert ran.code == 0 and "{not json" in ran.text and "to stderr" in ran.text


def test_results_of_any_python_type_arrive_as_json(project):
    body = """
    import dataclasses, datetime, decimal, enum, pydantic
    Row = dataclasses.make_dataclass('Row', ['price'])
    Model = pydantic.create_model('Model', day=datetime.date)
    reply['tool_calls'][0]['result'] = [
        Row(decimal.Decimal('1.50')), Model(day='2027-01-04'), enum.Enum('Size', {'S': 's'}).S, {1: (2,)}, b'text',
        float('inf'), Path('a'),
    ]
    """
    agent(project, body).evaluate()
    result = next(project.last.transcripts()).tool_calls[0].result
    assert json.dumps(result) == json.dumps(
        [{"price": "1.50"}, {"day": "2027-01-04"}, "s", {"1": [2]}, "text", "Infinity", str(Path("a"))]
    )
