"""This project beside its peers, against a loopback server with Bedrock's quotas, token counts and prompt cache."""

import json
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.measuring import CLI, PEERS, PEERS_PYTHON, measure, scratch_project
from eval_pipeline.models.prices import list_price
from eval_pipeline.models.usage import Usage
from eval_pipeline_tests.projects import SONNET, order_cases
from eval_pipeline_tests.servers.loopback import serve
from eval_pipeline_tests.servers.models import ModelServer
from eval_pipeline_tests.servers.quotas import OUTPUT_WEIGHT, Bucket, SlidingMinute

CASES, TRIALS, LATENCY_S, OUTPUT_TOKENS = 150, 5, 0.5, 150
OURS = [CLI, "gate"]
LIBRARY = [sys.executable, PEERS / "with_strands_evals.py"]
PYDANTIC = [PEERS_PYTHON, PEERS / "with_pydantic_evals.py"]
INSPECT = [PEERS_PYTHON, PEERS / "with_inspect.py"]
TAU_BENCH = Path(__file__).parents[2] / "shared/data/tau-bench-airline/transcripts.jsonl"
_LONG_CHARS = 15_000
_AGENT = """
import json
from pathlib import Path
from strands import Agent, tool
from strands.models import BedrockModel

RESULTS = json.loads(Path(__file__).with_name("results.json").read_text())

@tool
def get_order(order_id: str) -> dict:
    \"\"\"Look up an order.\"\"\"
    return {"order_id": order_id, "status": "shipped", **RESULTS[int(order_id[1:]) % len(RESULTS)]}

def build(context, model=None):
    return Agent(model=model or BedrockModel(model_id=MODEL), tools=[get_order], callback_handler=None)
"""
Rows = Iterator[list[str]]


def _real_results() -> list[dict[str, Any]]:
    """tau-bench's tool results in their own order, in lots of about 4,000 tokens."""
    lots: list[list[Any]] = [[]]
    for line in TAU_BENCH.read_text().splitlines():
        for text in (each["content"] for each in json.loads(line)["messages"] if each["role"] == "tool"):
            if text.startswith(("{", "[")):
                lots += [[]] if len(json.dumps(lots[-1])) > _LONG_CHARS else []
                lots[-1].append(json.loads(text))
    return [{"records": lot} for lot in lots[:-1]]


class Ran(NamedTuple):
    seconds: float
    calls: Counter[str]
    tokens: dict[str, Counter[str]]
    code: int

    @property
    def served(self) -> int:
        return self.calls.total() - self.calls["throttle"]

    @property
    def judge_dollars(self) -> float:
        return Usage.model_validate(self.tokens["judge"]).priced(list_price(SONNET)).cost_usd or 0

    @property
    def quota_used(self) -> int:
        used = sum(self.tokens.values(), Counter())
        return used["inputTokens"] + used["cacheWriteInputTokens"] + OUTPUT_WEIGHT * used["outputTokens"]


@dataclass(frozen=True)
class Work:
    """Each trial has two agent calls and four judges."""

    cases: int = CASES
    long: bool = False
    own_model: bool = False
    wrong_share: float = 0
    judge: Callable[[Any], bool] | None = None

    def run(self, command: list[Any], quota: Any = None) -> Ran:
        server = ModelServer(LATENCY_S, quota, self.wrong_share, counts_tokens=True)
        server.keep, server.judge, server.output_tokens = False, self.judge or server.judge, OUTPUT_TOKENS
        with serve(server.app) as url, scratch_project() as project:
            agent = {"strands": "agent:build"} | ({} if self.own_model else {"model": {"model": SONNET}})
            project.configure(agent=agent, judge={"model": SONNET}, trials=TRIALS).cases(order_cases(self.cases))
            project.write("agent.py", _AGENT.replace("MODEL", repr(SONNET)))
            project.write("results.json", json.dumps(_real_results() if self.long else [{}]))
            settings = {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": url, "BENCH": json.dumps([url, SONNET, self.cases, TRIALS])}
            run = measure(project.folder, *command, allowed=(0, 1, 3) if command[0] == CLI else (0,), **settings)
        return Ran(run.seconds, server.counts, server.tokens, run.code)


def _lengths() -> dict[str, Work]:
    return {"short": Work()} | ({"4,000 tokens": Work(long=True)} if TAU_BENCH.exists() else {})


def unlimited() -> Rows:
    yield ["No quota", "Transcripts", "Seconds, two runs", "Mean against ours", "Judges' dollars", "Against ours"]
    for length, work in _lengths().items():
        entrants = {
            "eval-pipeline, defaults": OURS,
            "strands-agents-evals, tuned, 128 workers": [*LIBRARY, 128],
            "strands-agents-evals, tuned, 256 workers": [*LIBRARY, 256],
        } | (
            {}
            if work.long
            else {"pydantic-evals, 128 at once": [*PYDANTIC, 128], "Inspect AI, 128 connections": [*INSPECT, 128]}
        )
        # In rounds, because the CPU sets the pace here and a shared machine's speed drifts.
        rounds = [[work.run(command) for command in entrants.values()] for _ in range(2)]
        seconds, dollars = fmean(runs[0].seconds for runs in rounds), rounds[0][0].judge_dollars
        for (name, command), runs in zip(entrants.items(), zip(*rounds, strict=True), strict=True):
            times, cost = [run.seconds for run in runs], runs[0].judge_dollars
            priced = ["", ""] if command[0] == PEERS_PYTHON else [f"${cost:.2f}", f"{cost / dollars:.2f}x"]
            yield [name, length, ", ".join(f"{each:.1f}" for each in times), f"{fmean(times) / seconds:.2f}x", *priced]


_QUOTAS: dict[str, tuple[Callable[[], Any], Work]] = {
    "50 requests a minute": (lambda: SlidingMinute(requests=50), Work(6)),
    "200,000 tokens a minute": (lambda: SlidingMinute(tokens=200_000), Work(12, long=TAU_BENCH.exists())),
    "The same, with the user's own BedrockModel()": (
        lambda: SlidingMinute(tokens=200_000),
        Work(12, long=TAU_BENCH.exists(), own_model=True),
    ),
}


def _under(name: str, limit: Any, work: Work, entrant: str, command: list[Any]) -> list[str]:
    ran = work.run(command, limit)
    floor = limit.floor_s(ran.served, ran.quota_used)
    lost = work.cases * TRIALS * 6 - (ran.served - ran.calls["check"])
    figures = [f"{ran.seconds:.0f}", f"{floor:.0f}", f"{ran.seconds / floor:.2f}x"]
    return [name, entrant, *figures, f"{ran.calls['throttle'] / ran.calls.total():.1%}", str(lost)]


def quota() -> Rows:
    """The per-minute runs mostly wait, so they go side by side."""
    yield ["Quota", "", "Seconds", "Floor", "Against the floor", "Throttled", "Calls lost"]
    entrants = {"eval-pipeline, defaults": OURS, "strands-agents-evals, tuned, 8 workers": [*LIBRARY, 8]}
    runs = [
        (name, limit(), work, entrant, command)
        for name, (limit, work) in _QUOTAS.items()
        for entrant, command in entrants.items()
        if command is OURS or not work.own_model
    ]
    with ThreadPoolExecutor(len(runs)) as pool:
        yield from pool.map(lambda run: _under(*run), runs)
    for entrant, command in {
        "eval-pipeline, defaults": OURS,
        "strands-agents-evals, tuned, 64 workers": [*LIBRARY, 64],
    }.items():
        yield _under("A bucket of 50 a second", Bucket(50), Work(), entrant, command)


def _failing_one_trial_in_twenty(asked: Any) -> bool:
    """Each reply carries a random reference, so the judges agree on a trial, and trials differ."""
    return random.Random(asked.prompt.rpartition("Reference ")[2][:8]).random() >= 0.05


def early_stop() -> Rows:
    def failing_three_cases(asked: Any) -> bool:
        return not any(order in asked.prompt for order in ("A1020", "A1075", "A1130"))

    yield [
        "Candidate",
        "Measure",
        "The peer's full run",
        "Our full run",
        "--early-stop, three runs",
        "Against the peer",
        "Same verdict",
    ]
    long = Work(long=TAU_BENCH.exists())
    peer = long.run([*LIBRARY, 128])
    measures: dict[str, Callable[[Ran], float]] = defaultdict(lambda: lambda ran: ran.judge_dollars)
    measures["calls"] = lambda ran: ran.served
    for name, measure_name, work in [
        ("A quarter of trials wrong", "calls", replace(long, wrong_share=0.25)),
        ("Good, but for three cases", "judges' dollars", replace(long, judge=failing_three_cases)),
        (
            "Good, and the judge fails 5% of trials",
            "judges' dollars",
            replace(long, judge=_failing_one_trial_in_twenty),
        ),
    ]:
        runs = [work.run(command) for command in (OURS, *[[*OURS, "--early-stop"]] * 3)]
        theirs, full, *early = map(measures[measure_name], [peer, *runs])
        cells = [f"{theirs:,.4g}", f"{full:,.4g}", ", ".join(f"{each:,.3g}" for each in early)]
        yield [
            name,
            measure_name,
            *cells,
            f"{theirs * 3 / sum(early):.1f}x",
            "yes" if len({each.code for each in runs}) == 1 else "NO",
        ]
