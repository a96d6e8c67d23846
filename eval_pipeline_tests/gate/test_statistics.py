import random
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_pipeline.gate import statistics
from eval_pipeline.gate.agreement import measure_agreement
from eval_pipeline.gate.sequential import SuiteTest


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_k_figures_equal_counting_every_draw(trials, data):
    k = data.draw(st.integers(1, len(trials)))
    draws = list(combinations(trials, k))
    assert statistics.pass_hat_k(sum(trials), len(trials), k) == Fraction(sum(map(all, draws)), len(draws))
    assert statistics.pass_at_k(sum(trials), len(trials), k) == Fraction(sum(map(any, draws)), len(draws))


@given(st.integers(1, 400), st.sampled_from([0.5, 0.85, 0.9, 0.95, 0.99, 1.0]))
def test_tolerated_failures_is_the_last_count_that_clears(cases, threshold):
    most = statistics.tolerated_failures(cases, threshold)
    assert statistics.clears(Fraction(cases - most, cases), threshold)
    assert not statistics.clears(Fraction(cases - most - 1, cases), threshold)


@pytest.mark.parametrize(("rate", "cases"), [(0.5, 50), (0.9, 60), (0.97, 20)])
def test_the_interval_covers_the_true_rate(rate, cases):
    rng = random.Random(1)
    intervals = [statistics.case_interval(float(rng.random() < rate) for _ in range(cases)) for _ in range(300)]
    assert sum(low <= rate <= high for low, high in intervals) >= 0.92 * 300


def test_twenty_clean_cases_do_not_show_95_percent():
    assert statistics.demonstrated_rate(20, 20) == pytest.approx(0.8609, abs=1e-4)
    assert statistics.clean_cases_needed(0.95) == 59
    assert statistics.demonstrated_rate(58, 58) < 0.95 < statistics.demonstrated_rate(59, 59)


def test_kappa_matches_a_worked_example():
    cells = {(True, True): 20, (True, False): 5, (False, True): 10, (False, False): 15}
    agreement = measure_agreement([(*pair, 1) for pair, count in cells.items() for _ in range(count)])
    assert (agreement.tpr, agreement.tnr, agreement.kappa) == pytest.approx((0.8, 0.6, 0.4))
    assert agreement.intervals["kappa"][0] < 0.4 < agreement.intervals["kappa"][1]


@given(st.integers(5, 300), st.data())
def test_a_sample_never_accepts_once_too_many_have_failed(cases, data):
    tolerated = data.draw(st.integers(0, cases // 2))
    assert not SuiteTest(cases, tolerated).accepts(data.draw(st.integers(tolerated + 1, cases)), tolerated + 1)
