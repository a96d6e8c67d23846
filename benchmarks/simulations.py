"""Error rates of the statistical tests, on seeded made-up data. The tests hold them to their targets."""

import random
from collections.abc import Iterator
from itertools import count
from statistics import mean, median

import numpy

from eval_pipeline.config.production import Bars
from eval_pipeline.gate.sequential import SuiteTest
from eval_pipeline.gate.statistics import tolerated_failures
from eval_pipeline.production.alarm_state import quality_hypotheses
from eval_pipeline.production.cusum import Cusum
from eval_pipeline.rollout.statistics import Counts, paired_test, two_arm_test

_HYPOTHESES = quality_hypotheses("task_completion", Bars())


def sampled_disagreement(only_borderline: bool, suites: int = 2000) -> float:
    """How often judging a sample passes a suite that a full run fails. It cannot err the other way."""
    rng, wrong = random.Random(2), 0
    for _ in range(suites):
        cases = rng.choice([60, 150, 400])
        tolerated = tolerated_failures(cases, rng.choice([0.85, 0.9, 0.95]))
        failing = tolerated + 1 if only_borderline else rng.randint(0, 2 * tolerated + 1)
        order, test = rng.sample(range(cases), cases), SuiteTest(cases, tolerated)
        seen = failed = 0
        while seen < cases and failed <= tolerated and not test.accepts(seen, failed):
            seen, failed = seen + 1, failed + (order[seen] < failing)
        wrong += (failed <= tolerated) != (failing <= tolerated)
    return wrong / suites


def sessions_to_catch_a_fall(runs: int = 1000, healthy: int = 300) -> float:
    rng, delays = random.Random(3), []
    for _ in range(runs):
        test = Cusum()
        for _ in range(healthy):
            test.observe(rng.random() < 0.02, _HYPOTHESES)
        test.alarmed = False
        delays.append(next(n for n in count(1) if test.observe(rng.random() < 0.13, _HYPOTHESES)))
    return median(delays)


def weeks_with_a_false_alarm(failing: float, sessions_a_week: int, runs: int = 100) -> float:
    """The share of first weeks in which a steady agent raises an alarm."""
    rng = random.Random(7)

    def alarms() -> bool:
        test = Cusum()
        for number in range(sessions_a_week):
            if number % 100 == 0:
                test.let_time_pass(100 * 7 * 86_400 / sessions_a_week)
            if test.observe(rng.random() < failing, _HYPOTHESES):
                return True
        return False

    return mean(alarms() for _ in range(runs))


def shadow_pass_rate(live: float, candidate: float, runs: int = 1000) -> float:
    """Independent runs of each session, which is the noisiest that pairs can be. Defaults throughout.

    In the stage's other two tests, both sides answer in time 98% of the time and use a tool 80% of the time.
    """
    rng, shape = numpy.random.default_rng(5), (5000, 3)

    def passes() -> bool:
        old, new = rng.random(shape) < (live, 0.98, 0.8), rng.random(shape) < (candidate, 0.98, 0.8)
        counts = numpy.stack([new > old, new < old], axis=-1).cumsum(axis=0)
        for pairs in range(20, 5001, 20):
            findings = [paired_test(better, worse, pairs, 0.02) for better, worse in counts[pairs - 1].tolist()]
            if "worse" in findings or (pairs >= 200 and "undecided" not in findings):
                return "worse" not in findings
        return all((better - worse) / 5000 >= -0.02 for better, worse in counts[-1].tolist())

    return mean(passes() for _ in range(runs))


def ab_outcomes(live: float, candidate: float, runs: int = 200) -> tuple[float, float]:
    """The shares passed and stopped, looking after every 1,000 users up to 100,000, with 5% on the candidate."""
    rng, findings = numpy.random.default_rng(6), []
    for _ in range(runs):
        new, old = rng.binomial(50, candidate, 100).cumsum(), rng.binomial(950, live, 100).cumsum()
        looks = (
            two_arm_test(Counts(new[at], 50 * (at + 1)), Counts(old[at], 950 * (at + 1)), 0.02) for at in range(100)
        )
        findings.append(next((each for each in looks if each != "undecided"), "undecided"))
    return findings.count("not worse") / runs, findings.count("worse") / runs


def report() -> Iterator[list[str]]:
    yield ["Sampled verdict differs: mixed, borderline", *(f"{sampled_disagreement(way):.2%}" for way in (False, True))]
    yield [
        "Median sessions to catch 98% to 87%, after 300, 2,000 and 20,000 in that week",
        *(f"{sessions_to_catch_a_fall(runs, seen):g}" for runs, seen in ((1000, 300), (300, 2000), (100, 20_000))),
    ]
    for steady in (0.99, 0.98, 0.9):
        yield [
            f"First weeks with a false alarm at {steady:.0%}: 2,000 and 20,000 sessions",
            *(f"{weeks_with_a_false_alarm(1 - steady, sessions):.0%}" for sessions in (2000, 20_000)),
        ]
    for live in (0.98, 0.9, 0.7):
        yield [
            f"Shadow passes at {live:.0%}: unchanged, 5 points worse",
            *(f"{shadow_pass_rate(live, live - drop):.1%}" for drop in (0, 0.05)),
        ]
    for drop in (0, 0.02, 0.05):
        yield [
            f"A/B at 98%, {drop:.0%} worse: passed, stopped",
            *(f"{share:.1%}" for share in ab_outcomes(0.98, 0.98 - drop)),
        ]
