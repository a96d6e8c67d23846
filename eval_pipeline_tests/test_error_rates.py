import pytest

from benchmarks import simulations


def test_a_majority_saves_a_perfect_agent_from_a_noisy_judge_and_still_blocks_a_bad_one():
    assert simulations.gate_pass_rate(False, 0, 200) < 0.25
    assert simulations.gate_pass_rate(True, 0, 200) > 0.99
    assert simulations.gate_pass_rate(True, 0.05, 200) < 0.03


@pytest.mark.parametrize("only_borderline", [False, True])
def test_a_sampled_verdict_differs_from_the_full_one_under_1_percent_of_the_time(only_borderline):
    assert simulations.sampled_disagreement(only_borderline) < 0.01


def test_a_fall_is_caught_within_fifty_sessions_and_false_alarms_are_rare():
    assert simulations.sessions_to_catch_a_fall(400) <= 50
    assert simulations.healthy_sessions_per_false_alarm(1_500_000) > 20_000


@pytest.mark.parametrize("live", [0.98, 0.9, 0.7])
def test_shadow_passes_an_unchanged_agent_and_stops_one_five_points_worse(live):
    assert simulations.shadow_pass_rate(live, live, 300) >= 0.95
    assert simulations.shadow_pass_rate(live, live - 0.05, 300) <= 0.05


def test_an_ab_test_stays_valid_however_often_it_is_looked_at():
    assert simulations.ab_outcomes(0.98, 0.98, 60)[1] <= 0.05
    assert simulations.ab_outcomes(0.98, 0.96, 60)[0] <= 0.05
    assert simulations.ab_outcomes(0.98, 0.98, 60)[0] > 0.9
