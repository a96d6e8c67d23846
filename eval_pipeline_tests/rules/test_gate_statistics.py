"""The gate's arithmetic, against counting and textbook formulas."""

from fractions import Fraction
from itertools import combinations
from math import comb

import pytest
from scipy.stats import beta, binom

from eval_pipeline.gate import statistics
from eval_pipeline.gate.agreement import measure_agreement
from eval_pipeline.gate.sequential import SuiteTest


@pytest.mark.parametrize("trials", [1, 2, 5, 8])
def test_pass_k_figures_equal_counting_every_draw(trials):
    for passes in range(trials + 1):
        for k in range(1, trials + 1):
            draws = list(combinations([trial < passes for trial in range(trials)], k))
            assert statistics.pass_hat_k(passes, trials, k) == Fraction(sum(map(all, draws)), len(draws))
            assert statistics.pass_at_k(passes, trials, k) == Fraction(sum(map(any, draws)), len(draws))


@pytest.mark.parametrize("threshold", [0.5, 0.85, 0.9, 0.95, 0.99, 1.0])
def test_tolerated_failures_is_the_last_count_that_clears(threshold):
    for cases in [*range(1, 42), 100, 101, 400]:
        most = statistics.tolerated_failures(cases, threshold)
        assert statistics.clears(Fraction(cases - most, cases), threshold)
        assert not statistics.clears(Fraction(cases - most - 1, cases), threshold)


def test_the_interval_of_mixed_cases_is_the_binomials():
    expected = binom.ppf([0.025, 0.975], 400, 0.75) / 400
    assert statistics.case_interval([1.0] * 300 + [0.0] * 100) == pytest.approx(tuple(expected), abs=0.004)


@pytest.mark.parametrize(
    ("value", "bounds", "expected"),
    [(1, (0, 1), (0.8316, 1)), (0, (0, 1), (0, 0.1684)), (0.5, (-1, 1), (0.2473, 0.5842))],
)
def test_twenty_like_cases_leave_room_for_the_17_percent_that_could_go_unseen(value, bounds, expected):
    assert statistics.case_interval([value] * 20, bounds) == pytest.approx(expected, abs=1e-4)


def test_twenty_clean_cases_do_not_show_95_percent():
    assert statistics.demonstrated_rate(20, 20) == pytest.approx(0.8609, abs=1e-4)
    assert statistics.demonstrated_rate(58, 58) < 0.95 < statistics.demonstrated_rate(59, 59)
    assert binom.sf(17, 20, statistics.demonstrated_rate(18, 20)) == pytest.approx(0.05)
    assert statistics.demonstrated_rate(0, 20) == 0
    assert [statistics.clean_cases_needed(each) for each in (0, 0.5, 0.95, 1)] == [None, 5, 59, None]


@pytest.mark.parametrize(
    ("count", "share", "rank"), [(1, 0.5, 1), (4, 0.5, 2), (5, 0.5, 3), (100, 0.99, 99), (100, 0.07, 7), (3, 0, 1)]
)
def test_a_percentile_is_the_nearest_rank(count, share, rank):
    assert statistics.percentile(range(count, 0, -1), share) == rank


def agreement_of(tp, fn, fp, tn, weight_of_judged_passes=1):
    cells = {(True, True): tp, (True, False): fn, (False, True): fp, (False, False): tn}
    return measure_agreement(
        [(*pair, weight_of_judged_passes if pair[1] else 1) for pair, count in cells.items() for _ in range(count)]
    )


def test_kappa_matches_a_worked_example():
    agreement = agreement_of(20, 5, 10, 15)
    assert (agreement.n, agreement.tp, agreement.fn, agreement.fp, agreement.tn) == (50, 20, 5, 10, 15)
    assert (agreement.tpr, agreement.tnr, agreement.kappa) == pytest.approx((0.8, 0.6, 0.4))
    assert agreement.intervals["kappa"][0] < 0.4 < agreement.intervals["kappa"][1]
    assert agreement.intervals["tpr"] == pytest.approx(beta.interval(0.95, 20.5, 5.5), abs=0.01)


def test_weights_undo_a_stratified_sample():
    agreement = agreement_of(10, 5, 5, 15, weight_of_judged_passes=2)
    assert (agreement.tpr, agreement.tnr, agreement.kappa) == pytest.approx((0.8, 0.6, 0.4))


def test_each_label_keeps_its_own_weight_and_the_result_repeats():
    labels = [(True, True, 4), (True, False, 1), (False, True, 2), (False, False, 3)]
    agreement = measure_agreement(labels)
    assert (agreement.tpr, agreement.tnr, agreement.kappa) == pytest.approx((0.8, 0.6, 0.4))
    assert measure_agreement(labels) == agreement


def test_an_empty_cell_keeps_some_doubt_at_the_weight_of_its_judge_label():
    agreement = agreement_of(10, 0, 0, 10, weight_of_judged_passes=3)
    missed = beta.ppf(0.975, 0.5, 10.5)
    assert agreement.kappa == 1
    assert agreement.intervals["tnr"] == pytest.approx(((1 - missed) / (1 + 2 * missed), 1), abs=0.015)
    assert agreement.intervals["tpr"] == pytest.approx((3 * (1 - missed) / (3 - 2 * missed), 1), abs=0.005)


def test_a_judge_that_passes_everything_shows_no_agreement():
    assert agreement_of(18, 0, 2, 0).kappa == 0
    unanimous = agreement_of(20, 0, 0, 0)
    assert (unanimous.kappa, unanimous.tnr, list(unanimous.intervals)) == (None, None, ["tpr"])
    assert unanimous.intervals["tpr"] == pytest.approx((beta.ppf(0.025, 20.5, 0.5), 1), abs=0.005)


SUITES = [(10, 0), (20, 1), (60, 8), (100, 4), (200, 3), (200, 19), (300, 14)]


@pytest.mark.parametrize(("cases", "tolerated"), SUITES)
def test_a_sample_accepts_at_odds_of_200_or_once_the_rest_cannot_matter(cases, tolerated):
    typical = min(tolerated, round(cases / 50))
    middling = -(-(typical + tolerated) // 2)

    def expected(seen, failed):
        likely, middle, bad = (
            comb(failing, failed) * comb(cases - failing, seen - failed)
            for failing in (typical, middling, tolerated + 1)
        )
        return failed <= tolerated and 4 * likely + middle >= 5 * 200 * bad

    test = SuiteTest(cases, tolerated)
    for failed in {0, 1, typical, typical + 1, middling, tolerated, tolerated + 1}:
        looks = range(failed, cases + 1)
        accepted = [seen for seen in looks if expected(seen, failed)]
        assert [seen for seen in looks if test.accepts(seen, failed)] == accepted
        assert test.next_look(failed, failed) == min(accepted, default=cases)


@pytest.mark.parametrize(("cases", "tolerated"), SUITES)
def test_a_suite_with_one_failure_too_many_is_accepted_at_most_once_in_200(cases, tolerated):
    test, bad, wrong = SuiteTest(cases, tolerated), tolerated + 1, 0
    chances = [1.0] + [0.0] * bad
    for seen in range(cases):
        fails_next = [chance * (bad - failed) / (cases - seen) for failed, chance in enumerate(chances)]
        chances = [
            chance - out + into for chance, out, into in zip(chances, fails_next, [0, *fails_next], strict=False)
        ]
        for failed in range(min(bad, seen + 2)):
            if chances[failed] > 1e-12 and test.accepts(seen + 1, failed):
                wrong, chances[failed] = wrong + chances[failed], 0
    assert wrong <= 0.005


def test_the_next_look_is_always_ahead_and_overwhelming_odds_do_not_overflow():
    assert SuiteTest(200, 19).next_look(150, 0) == 151
    assert SuiteTest(100_000, 14_999).accepts(50_000, 0)
