"""This project beside its peers: 150 cases x 5 trials, with two agent calls and four judges a trial."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.measuring import CLI, PEERS, PEERS_PYTHON, measure, scratch_project
from eval_pipeline_tests.projects import SONNET, order_cases
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.servers.models import ModelServer

CASES, TRIALS, CALLS_PER_TRIAL, LATENCY_S, QUOTA = 150, 5, 6, 0.5, 50
OURS = [CLI, "gate"]
LIBRARY = [sys.executable, PEERS / "with_strands_evals.py"]
PYDANTIC = [PEERS_PYTHON, PEERS / "with_pydantic_evals.py"]
INSPECT = [PEERS_PYTHON, PEERS / "with_inspect.py"]
Rows = Iterator[list[str]]


def _run(command: list[Any], cases: int = CASES, judge: Any = None, **served: Any) -> tuple[float, Counter[str], int]:
    server = ModelServer(LATENCY_S, **served)
    server.keep, server.judge = False, judge or server.judge
    with serve(server.app) as url, scratch_project() as project:
        project.strands_agent().configure(judge={"model": SONNET}, trials=TRIALS).cases(order_cases(cases))
        settings = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url, "BENCH": json.dumps([url, SONNET, cases, TRIALS])}
        run = measure(project.folder, *command, allowed=(0, 1) if command[0] == CLI else (0,), **settings)
    return run.seconds, server.counts, run.code


def _served(counts: Counter[str]) -> int:
    return counts.total() - counts["throttle"]


def unlimited() -> Rows:
    yield ["No quota", "Seconds, three runs", "Median against ours", "Calls"]
    entrants = [
        ("eval-pipeline, defaults", OURS, CASES),
        ("strands-agents-evals, tuned, 64 workers", [*LIBRARY, 64], CASES),
        ("strands-agents-evals, tuned, 128 workers", [*LIBRARY, 128], CASES),
        ("strands-agents-evals, tuned, 256 workers", [*LIBRARY, 256], CASES),
        ("strands-agents-evals, as documented (a fifteenth of the work, scaled)", LIBRARY, CASES // 15),
        ("pydantic-evals, 128 at once", [*PYDANTIC, 128], CASES),
        ("Inspect AI, 128 connections", [*INSPECT, 128], CASES),
    ]
    # In rounds, because the CPU sets the pace here and a shared machine's speed drifts.
    rounds = [[_run(command, cases) for _, command, cases in entrants] for _ in range(3)]
    ours = median(runs[0][0] for runs in rounds)
    for (name, _, cases), runs in zip(entrants, zip(*rounds, strict=True), strict=True):
        times, calls = [run[0] * CASES / cases for run in runs], _served(runs[0][1]) * CASES // cases
        yield [name, ", ".join(f"{each:.1f}" for each in times), f"{median(times) / ours:.2f}x", f"{calls:,}"]


def quota() -> Rows:
    yield [f"{QUOTA} requests a second", "Seconds", "Against the floor", "Throttled", "Calls"]
    for name, command in [
        ("eval-pipeline, defaults", OURS),
        ("strands-agents-evals, tuned, 64 workers", [*LIBRARY, 64]),
        ("pydantic-evals, 32 at once", [*PYDANTIC, 32]),
        ("Inspect AI, 32 connections", [*INSPECT, 32]),
    ]:
        seconds, counts, _ = _run(command, quota=QUOTA)
        floor, throttled = CASES * TRIALS * CALLS_PER_TRIAL / QUOTA, counts["throttle"] / counts.total()
        yield [name, f"{seconds:.1f}", f"{seconds / floor:.2f}x", f"{throttled:.1%}", f"{_served(counts):,}"]


def early_stop() -> Rows:
    def failing_three_cases(asked: Any) -> bool:
        return not any(order in asked.prompt for order in ("A1020", "A1075", "A1130"))

    yield ["Candidate", "Calls counted", "Full run", "--early-stop, three runs", "Saving", "Same verdict"]
    for name, counted, served in [
        ("A quarter of trials wrong", ["agent", "judge", "check"], {"wrong_share": 0.25}),
        ("98% of cases pass", ["judge"], {"judge": failing_three_cases}),
    ]:
        runs = [_run(command, **served) for command in (OURS, *[[*OURS, "--early-stop"]] * 3)]
        full, *early = (sum(counts[role] for role in counted) for _, counts, _ in runs)
        same = "yes" if len({code for _, _, code in runs}) == 1 else "NO"
        kind = "all" if len(counted) > 1 else "judge"
        yield [name, kind, f"{full:,}", ", ".join(f"{each:,}" for each in early), f"{full * 3 / sum(early):.1f}x", same]
