"""The real `Quota` against providers' limits, on a simulated clock."""

import heapq
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from eval_pipeline.models.quota import Quota
from eval_pipeline_tests.servers.quotas import OUTPUT_WEIGHT, Bucket, SlidingMinute

_REFUSAL_S, _AT_FIRST, _AT_ONCE = 0.02, 32, 256


class Run(NamedTuple):
    seconds: float
    against_the_floor: float
    throttled: float
    most_tries: int


def simulate(limit: Any, requests: int, latency_s: float = 2, named: bool = True, seed: int = 0) -> Run:
    """Requests of 500 to 6,000 tokens, each of whose sizes is guessed to within a fifth."""
    rng, quota = random.Random(seed), Quota()
    waiting = [(number, rng.randint(500, 6000)) for number in range(requests)]
    replies: list[tuple[float, int, Any, Any, int]] = []
    now, used, tries, answered = 1.0, 0, [0] * requests, 0
    while waiting or replies:
        wait = None
        while waiting and len(replies) < min(_AT_ONCE, _AT_FIRST + answered):
            number, size = waiting[0]
            guess = round(size * (0.8 + 0.4 * random.Random(number).random())) + 2048
            if wait := quota.wait_for(guess, now):
                break
            heapq.heappop(waiting)
            tries[number] += 1
            entry = limit.admit(size + 2048, now + rng.uniform(0, 0.01))
            takes = _REFUSAL_S if isinstance(entry, str) else latency_s * rng.uniform(0.5, 1.5)
            heapq.heappush(replies, (now + takes, number, quota.send(guess, now), entry, size))
        if wait and (not replies or now + wait < replies[0][0]):
            now += wait
            continue
        now, number, sent, entry, size = heapq.heappop(replies)
        if isinstance(entry, str):
            quota.refused(sent, now, entry if named else None)  # type: ignore[arg-type]
            heapq.heappush(waiting, (number, size))
        else:
            entry[-1] = size + OUTPUT_WEIGHT * rng.randint(50, 250)
            quota.answered(sent, entry[-1])
            used, answered = used + entry[-1], answered + 1
    return Run(now, now / (limit.floor_s(requests, used) + latency_s), 1 - requests / sum(tries), max(tries))


class AtRandom:
    """Refuses a share of requests however few are sent, as a provider that is short of capacity does."""

    def __init__(self, share: float) -> None:
        self._share, self._rng = share, random.Random(1)

    def admit(self, reserved: int, now: float) -> Any:
        return "requests" if self._rng.random() < self._share else [now, reserved]

    def floor_s(self, requests: int, tokens: int) -> float:
        return requests / 5


SETTINGS = {
    "50 requests a minute, for 3 minutes": (lambda: SlidingMinute(requests=50), 200),
    "50 requests a minute, for an hour": (lambda: SlidingMinute(requests=50), 3000),
    "200,000 tokens a minute, for 3 minutes": (lambda: SlidingMinute(tokens=200_000), 180),
    "200,000 tokens a minute, for an hour": (lambda: SlidingMinute(tokens=200_000), 3000),
    "30,000 tokens a minute, 256 calls": (lambda: SlidingMinute(tokens=30_000), 256),
    "1,000 requests a minute, for 10 minutes": (lambda: SlidingMinute(requests=1000), 10_000),
    "A bucket that refills at 50 a second": (lambda: Bucket(50), 4500),
    "A bucket that refills at 50 a minute": (lambda: Bucket(50 / 60, 50), 1000),
}


def report() -> Iterator[list[str]]:
    yield ["Quota", "Against the floor", "Throttled", "Most tries of a call", "The same if no limit is named"]
    for name, (limit, requests) in SETTINGS.items():
        told, untold = (
            [simulate(limit(), requests, named=named, seed=seed) for seed in range(5)] for named in (True, False)
        )
        cells = [
            [f"{max(run.against_the_floor for run in runs):.2f}x", f"{max(run.throttled for run in runs):.1%}"]
            for runs in (told, untold)
        ]
        yield [name, *cells[0], str(max(run.most_tries for run in told + untold)), ", ".join(cells[1])]
