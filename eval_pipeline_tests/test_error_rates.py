from statistics import mean

import pytest

from benchmarks import real_judges, simulations


@pytest.mark.slow
@pytest.mark.parametrize("cases", [60, 150])
def test_real_judges_pass_a_perfect_agent_and_block_one_with_a_fifth_of_its_trials_bad(cases):
    """On few runs, so over all the judges together. `make bench ARGS=judges` gives each its own figures."""
    each = {judge: real_judges.outcomes(judge, cases, 4) for judge in real_judges.JUDGES}
    for name in ("bad, no labels", "bad, reviewed", "bad, measured", "bad, measured on a perfect one"):
        assert mean(figures[name] for figures in each.values()) <= 0.05
    assert mean(figures["perfect, reviewed"] for figures in each.values()) >= 0.95
    assert mean(each[judge]["perfect, measured"] for judge in real_judges.BEST_SIX) >= 0.8


@pytest.mark.parametrize("only_borderline", [False, True])
def test_a_sampled_verdict_differs_from_the_full_one_under_1_percent_of_the_time(only_borderline):
    assert simulations.sampled_disagreement(only_borderline) < 0.01


def test_a_fall_is_caught_within_fifty_sessions_and_false_alarms_are_rare():
    assert simulations.sessions_to_catch_a_fall(400) <= 50
    assert simulations.weeks_with_a_false_alarm(0.02, 2000) <= 0.06


@pytest.mark.parametrize("live", [0.98, 0.9, 0.7])
def test_shadow_passes_an_unchanged_agent_and_stops_one_five_points_worse(live):
    assert simulations.shadow_pass_rate(live, live, 300) >= 0.95
    assert simulations.shadow_pass_rate(live, live - 0.05, 300) <= 0.05


def test_an_ab_test_stays_valid_however_often_it_is_looked_at():
    assert simulations.ab_outcomes(0.98, 0.98, 60)[1] <= 0.05
    assert simulations.ab_outcomes(0.98, 0.96, 60)[0] <= 0.05
    assert simulations.ab_outcomes(0.98, 0.98, 60)[0] > 0.9
