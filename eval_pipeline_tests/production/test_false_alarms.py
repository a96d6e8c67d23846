"""The signals alone, on seeded traffic."""

import random
from collections import Counter

import numpy
import pytest

from eval_pipeline.config.production import Bars
from eval_pipeline.production.alarm_state import quality_hypotheses
from eval_pipeline.production.cusum import Cusum
from eval_pipeline.production.silence import Traffic, is_silent, slot_of

HOUR, DAY = 3600, 86_400


def shop(night, weekend):
    """Sessions an hour, from a Monday."""
    return lambda at: night if not 8 <= at % DAY / HOUR < 18.5 else 90 * (weekend if at // DAY % 7 >= 5 else 1)


def silences(rate, days, seed=0, start=9 * HOUR, outage=(0, 0)):
    """When each began to be reported, with a read every five minutes."""
    rng, traffic, last, found, silent = numpy.random.default_rng(seed), Traffic(), start, [], False
    slots = Counter()
    for now in range(start, start + days * DAY, 300):
        if count := 0 if outage[0] <= now < outage[1] else rng.poisson(rate(now) / 12):
            slots[slot_of(now)] += count
            traffic, last, silent = Traffic.model_construct(slots=slots, first_at=traffic.first_at or now), now, False
        elif not silent and is_silent(traffic, last, now, None):
            found, silent = [*found, now], True
    return found


@pytest.mark.parametrize("night", [0, 0.5, 3])
@pytest.mark.parametrize("weekend", [0, 0.03, 0.3])
@pytest.mark.parametrize("start", [9 * HOUR, 4 * DAY + 10 * HOUR])
def test_nights_and_weekends_are_no_silence(night, weekend, start):
    assert [at for seed in range(3) for at in silences(shop(night, weekend), 22, seed, start)] == []


@pytest.mark.parametrize("day", [0, 1, 3, 8, 15])
def test_an_outage_in_working_hours_is_reported_within_the_hour(day):
    begins = day * DAY + 11 * HOUR
    [reported] = silences(shop(0.5, 0), day + 1, outage=(begins, begins + 3 * HOUR))
    assert 0 < reported - begins <= HOUR


def test_with_a_week_of_history_a_morning_that_never_starts_is_reported():
    [reported] = silences(shop(0, 0), 9, outage=(8 * DAY, 9 * DAY))
    assert 8 <= reported % DAY / HOUR <= 9


def test_a_stated_limit_holds_whatever_the_hour():
    assert [is_silent(Traffic(first_at=1), DAY, DAY + wait, 10) for wait in (599, 601)] == [False, True]


def alarms(metric, rates, seed):
    rng, test, hypotheses = random.Random(seed), Cusum(), quality_hypotheses(metric, Bars())
    return [at for at, rate in enumerate(rates) if test.observe(rng.random() < rate, hypotheses)]


@pytest.mark.parametrize(
    ("metric", "failing"), [("task_completion", 0.1), ("task_completion", 0.15), ("tool_selection", 0.08)]
)
def test_an_agent_that_is_steady_on_the_right_side_of_its_alert_is_left_alone(metric, failing):
    assert sum(bool(alarms(metric, [failing] * 5000, seed)) for seed in range(20)) <= 1


def test_but_a_fall_from_that_level_is_caught_and_so_is_a_level_past_the_alert():
    for seed in range(10):
        assert 1000 < alarms("task_completion", [0.1] * 1000 + [0.3] * 400, seed)[0] < 1400
        assert alarms("task_completion", [0.4] * 400, seed)
