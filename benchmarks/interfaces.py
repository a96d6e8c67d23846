"""The pipeline's own cost, through each interface that users call."""

import json
import shutil
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import sync_playwright

from benchmarks.measuring import CLI, PEERS, PEERS_PYTHON, measure, scratch_project
from eval_pipeline.dealer_search import tools
from eval_pipeline.dealer_search.dealers import DEALERS
from eval_pipeline.dealer_search.stock import stock_for
from eval_pipeline.reading.yaml_files import dump_yaml
from eval_pipeline_tests.live_traffic import session, watching_files, write_sessions
from eval_pipeline_tests.projects import Sandbox, order_cases

Rows = Iterator[list[str]]
_INSTANT = """
def respond(messages, context):
    order = messages[-1]["content"][9:-1]
    call = {"name": "get_order", "args": {"order_id": order}, "result": {"status": "shipped"}}
    return {"output": f"Order {order} has shipped.", "tool_calls": [call]}
"""
_CLEAR = """
from eval_pipeline.cli.options import workspace_at
from eval_pipeline.rollout.clearance import clear
clear(workspace_at(None), "agent")
"""
_REFRESH = """
from eval_pipeline.cli.options import launcher_at
launcher_at(None).run("refresh_stock")
"""


def _instant(project: Sandbox, cases: int) -> None:
    project.configure(trials=5).cases(order_cases(cases, contains=["shipped"])).write("agent.py", _INSTANT)


def _seconds_to_show(url: str, *steps: str) -> float:
    """Until the first selector is on the page; each further one is waited for after a click on the last."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.monotonic()
        page.goto(url)
        for selector in steps[:-1]:
            page.locator(selector).first.click()
        page.locator(steps[-1]).first.wait_for()
        return time.monotonic() - started


def overhead() -> Rows:
    yield [
        "Instant agent, code graders",
        "Whole run",
        "Each trial beyond a tiny run",
        "Report and a transcript open in",
    ]
    with scratch_project() as project:
        _instant(project, 1)
        yield ["eval-pipeline, 5 trials, first run", str(measure(project.folder, CLI, "gate")), "", ""]
        tiny = min(measure(project.folder, CLI, "gate").seconds for _ in range(3))
        for cases in (150, 1500, 15_000):
            _instant(project, cases)
            run = measure(project.folder, CLI, "gate", "--report", "report.html")
            opens = _seconds_to_show((project.folder / "report.html").as_uri(), ".case button", "#detail pre")
            each = (run.seconds - tiny) / cases / 5 * 1000
            yield [f"eval-pipeline, {cases * 5:,} trials", str(run), f"{each:.2f} ms", f"{opens:.1f} s"]
        for name, script in (
            ("pydantic-evals (stores nothing)", "with_pydantic_evals.py"),
            ("Inspect AI", "with_inspect.py"),
        ):
            command = (PEERS_PYTHON, PEERS / script, "instant")
            small, run = (
                measure(project.folder, *command, BENCH=json.dumps(["", "", cases, 5])) for cases in (1, 1500)
            )
            yield [f"{name}, 7,500 trials", str(run), f"{(run.seconds - small.seconds) / 7.5:.2f} ms", ""]


def _ui_seconds(project: Sandbox) -> str:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    started, ui, up = time.monotonic(), project.spawn("ui", "--port", str(port)), False
    try:
        while not up and ui.poll() is None:
            time.sleep(0.1)
            with suppress(httpx.TransportError):
                up = httpx.get(f"http://127.0.0.1:{port}/server_info", trust_env=False).is_success
        serving = time.monotonic() - started
        drawn = _seconds_to_show(f"http://127.0.0.1:{port}/assets/pass_k_gate?view=checks", "text=completeness")
        return f"{serving:.1f} s to serve, {drawn:.1f} s to draw"
    finally:
        ui.terminate()
        ui.communicate()


def commands() -> Rows:
    yield ["Command", "100 cases", "10,000 cases"]
    results: dict[str, list[str]] = {}
    for cases in (100, 10_000):
        with scratch_project() as project:
            _instant(project, cases)
            written = project.folder / "cases/suite.json"
            project.write("cases/suite.yaml", dump_yaml(json.loads(written.read_text())))
            written.unlink()
            for label in ("old", "new"):
                measure(project.folder, CLI, "gate", "--candidate", label, "--json", f"{label}.json")
            for command in (
                "--help",
                "cases validate",
                "cases list",
                "runs",
                "show order-7",
                "compare old new",
                "regrade",
                "audit",
                "export t.parquet",
                "gate --baseline old.json",
                "cases add --from-run order-7",
            ):
                results.setdefault(f"`{command}`", []).append(str(measure(project.folder, CLI, *command.split())))
            results.setdefault("`ui`", []).append(_ui_seconds(project))
    yield from ([name, *cells] for name, cells in results.items())


def clearance() -> Rows:
    yield ["Evaluations of one agent, of 150 cases x 5", "Clearing it for release"]
    with scratch_project() as project:
        _instant(project, 150)
        rollout = {"release": {"hook": "agent:respond"}, "allow_code_graders_only": True}
        project.configure(rollout=rollout, production={"log_groups": ["traces"]}).evaluate()
        yield ["1", str(measure(project.folder, sys.executable, "-c", _CLEAR))]
        first, plan = Path(project.last.store.locate(project.last.key(""))), project.last.plan
        for number in range(499):
            copy = shutil.copytree(first, first.with_name(f"2000{number:03}"))
            (copy / "plan.json").write_text(plan.model_copy(update={"id": copy.name}).model_dump_json())
        yield ["500", str(measure(project.folder, sys.executable, "-c", _CLEAR))]


def _milliseconds(action: Callable[[Any], object], access: tools.DealerAccess) -> str:
    times = []
    for _ in range(9):
        started = time.monotonic()
        action(access)
        times.append(time.monotonic() - started)
    return f"{statistics.median(times) * 1000:.0f} ms"


def stock() -> Rows:
    yield ["Stock", "2,500 vehicles", "100,000 vehicles"]
    calls = [
        tools.SearchVehicles(fuel_type="diesel", min_price=7000, max_price=20_000),
        tools.HybridSearch(query="sporty and good for a family", transmission="automatic"),
        tools.FilterByDistance(body_type="suv"),
        tools.RunSql(sql="SELECT make, avg(price) FROM vehicles GROUP BY 1"),
        tools.GetVehicle(vehicle_id="V00042"),
        tools.GetBids(vehicle_id="V00042"),
    ]
    results: dict[str, list[str]] = {}
    for vehicles in (2500, 100_000):
        with scratch_project() as project:
            for step, count in (
                ("First build", vehicles),
                ("Refresh, 1% new", vehicles * 101 // 100),
                ("Refresh, unchanged", vehicles * 101 // 100),
            ):
                project.configure(inventory={"vehicles": count})
                results.setdefault(step, []).append(str(measure(project.folder, sys.executable, "-c", _REFRESH)))
            access = tools.DealerAccess(DEALERS["D001"], stock_for(project.workspace.data().context), 0, "minilm")
            for call in calls:
                results.setdefault(type(call).__name__, []).append(_milliseconds(call.run, access))
    yield from ([name, *cells] for name, cells in results.items())


def monitoring() -> Rows:
    yield ["Two-turn sessions read from files, graded and measured", "Whole run"]
    for count in (30_000, 100_000):
        with scratch_project() as project:
            made = (session(f"Where is A{n}? Ring 07700 9{n:05d}", f"A{n}", turns=2) for n in range(count))
            write_sessions(watching_files(project), made)
            yield [f"{count:,}", str(measure(project.folder, CLI, "monitor"))]
