"""How often a baseline blocks an unchanged agent and catches a worse one, through the gate's own decision."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from statistics import mean

from eval_pipeline.gate.breakage import ROUND
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.vetoes import cases_in_doubt
from eval_pipeline_tests.projects import Sandbox
from eval_pipeline_tests.rules.baseline_builders import held_to, scorecard_of
from eval_pipeline_tests.rules.gate_builders import evidence_of

TAU_BENCH = Path(__file__).parents[2] / "shared/data/tau-bench-airline"
TRIALS = 5
Rates = list[float]


def _mix(sound: int, flaky: int, failing: int) -> Callable[[random.Random], Rates]:
    """A sound case still fails one trial in 200, and a failing one passes one in 50."""
    return lambda rng: [0.995] * sound + [rng.uniform(0.2, 0.9) for _ in range(flaky)] + [0.02] * failing


MIXES = {
    "70 sound, 20 flaky, 10 failing": _mix(70, 20, 10),
    "25 sound, 50 flaky, 25 failing": _mix(25, 50, 25),
    "1 sound, 99 at 80%": lambda _: [0.995] + [0.8] * 99,
}
CHANGES: dict[str, Callable[[Rates], Rates]] = {
    "unchanged": lambda rates: rates,
    "one sound case breaks": lambda rates: [0, *rates[1:]],
    "one falls to 10%": lambda rates: [0.1, *rates[1:]],
    "10 points lower, evenly": lambda rates: [rate * (1 - 0.1 / mean(rates)) for rate in rates],
}


def blocked(mix: str, change: str, runs: int) -> tuple[float, float]:
    """The share of runs that do not pass, and the mean number of further trials."""
    rng, outcomes = random.Random(11), []

    def trials(rate: float, count: int) -> str:
        return "".join("p" if rng.random() < rate else "f" for _ in range(count))

    for _ in range(runs):
        rates = MIXES[mix](rng)
        before = scorecard_of(evidence_of([trials(rate, TRIALS) for rate in rates]))
        rates = CHANGES[change](rates)
        now = [trials(rate, TRIALS) for rate in rates]
        while (verdict := decide(evidence := held_to(before, now, k=TRIALS)).verdict) == "inconclusive":
            doubtful = cases_in_doubt(evidence)
            assert doubtful
            for at in map(int, doubtful):
                now[at] += trials(rates[at], ROUND)
        outcomes.append((verdict != "pass", sum(map(len, now)) - TRIALS * len(now)))
    return mean(each for each, _ in outcomes), mean(each for _, each in outcomes)


def tau_bench_splits(folder: Path, data: Path = TAU_BENCH) -> list[str]:
    """The verdict of each pair of a task's four trials against the other pair, through `grade`."""
    project, verdicts = Sandbox(folder), []
    project.write("eval.yaml", (data / "eval.yaml").read_text().replace("trials: 4", "trials: 2"))
    (data / "cases.jsonl").copy_into(folder)
    rows = list(map(json.loads, (data / "transcripts.jsonl").read_text().splitlines()))
    numbers = sorted({row["trial"] for row in rows})
    for half in combinations(numbers, 2):
        for name, wanted in (("before", True), ("after", False)):
            project.write(
                f"{name}.jsonl", "\n".join(json.dumps(row) for row in rows if (row["trial"] in half) == wanted)
            )
        project.cli("grade", folder / "before.jsonl", "--json", folder / "baseline.json")
        verdicts.append(
            project.gate(folder / "after.jsonl", "--baseline", folder / "baseline.json", command="grade")["verdict"]
        )
    return verdicts


def report(runs: int = 1000) -> Iterator[list[str]]:
    yield ["Cases", *CHANGES, "further trials when unchanged"]
    for mix in MIXES:
        results = [blocked(mix, change, runs) for change in CHANGES]
        yield [mix, *(f"{share:.1%}" for share, _ in results), f"{results[0][1]:.1f}"]
    if TAU_BENCH.is_dir():
        with tempfile.TemporaryDirectory() as folder:
            yield ["tau-bench, two trials against the other two", *tau_bench_splits(Path(folder))]
