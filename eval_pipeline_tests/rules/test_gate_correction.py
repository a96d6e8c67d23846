import random

import pytest
from scipy.stats import betabinom

from eval_pipeline.gate.correction import (
    JudgeErrors,
    Stratum,
    Tally,
    good_by_sample,
    good_share_by_errors,
    measure_errors,
    pooled,
)


def test_one_stratum_gives_the_beta_binomial_interval():
    estimate = good_by_sample([Stratum(size=1000, sampled=50, bad=10)])
    most_bad, likely_most_bad, fewest_bad = 10 + betabinom.ppf([0.975, 0.96, 0.025], 950, 11, 41)
    assert estimate == pytest.approx((800, 1000 - most_bad, 1000 - fewest_bad, 1000 - likely_most_bad), abs=6)


def test_strata_count_by_their_size_and_not_by_their_labels():
    assert good_by_sample([Stratum(900, 30, 0), Stratum(100, 30, 15)]).value == 950


def test_labels_outside_the_sample_bound_the_estimate_and_no_more():
    assert good_by_sample([Stratum(100, 10, 0, known_bad=30)])[::2] == (70, 70)
    assert good_by_sample([Stratum(100, 10, 10, known_good=30)])[:2] == (30, 30)
    assert good_by_sample([Stratum(100, 10, 5, known_good=20)]).value == 50
    assert good_by_sample([Stratum(3, 1, 0, known_good=1, known_bad=1)]) == (2, 2, 2, 2)


@pytest.mark.parametrize(("bad_passed", "bad_failed"), [(0, 0), (5, 10), (25, 35), (45, 15)])
def test_the_interval_holds_the_true_count_nineteen_times_in_twenty(bad_passed, bad_failed):
    rng, held = random.Random(0), 0
    for _ in range(100):
        strata = [
            Stratum(size, sampled, sum(at < bad for at in rng.sample(range(size), sampled)))
            for size, sampled, bad in ((240, 40, bad_passed), (60, 20, bad_failed))
        ]
        estimate = good_by_sample(strata)
        held += estimate.low <= 300 - bad_passed - bad_failed <= estimate.high
    assert held >= 92


def test_a_whole_labelling_measures_the_judge_by_its_plain_counts():
    errors = measure_errors([Stratum(150, 150, 10), Stratum(50, 50, 10)], [Stratum(100, 100, 60)], 1)
    assert errors == (pytest.approx((180, 40), rel=0.08), pytest.approx((20, 60), rel=0.08))
    repeated = measure_errors([Stratum(200, 200, 20)], [Stratum(100, 100, 60)], 0.2)
    assert repeated == (pytest.approx((36, 8), rel=0.08), pytest.approx((4, 12), rel=0.08))


def test_a_sample_is_weighted_back_to_its_strata_and_is_worth_less_than_the_whole():
    errors = measure_errors([Stratum(900, 100, 10)], [Stratum(100, 50, 45)], 1)
    assert errors.on_bad.share == pytest.approx(0.5, abs=0.02) and 20 < sum(errors.on_bad) < 55


def test_labels_with_no_bad_transcript_say_nothing_of_what_the_judge_misses():
    errors = measure_errors([Stratum(240, 40, 0)], [Stratum(60, 20, 0)], 1)
    assert sum(errors.on_bad) < 0.5 and min(errors.on_bad) >= 0 and errors.on_good.share == pytest.approx(0.8, abs=0.01)


def test_measurements_add_up():
    one = JudgeErrors(Tally(1, 2), Tally(3, 4))
    assert (pooled([]), pooled([one, one])) == (JudgeErrors(), ((2, 4), (6, 8)))


@pytest.mark.parametrize(
    ("on_good", "on_bad", "refused"),
    [
        ((100, 0), (10, 0), True),
        ((0, 100), (0, 10), True),
        ((0, 4), (2, 0), True),
        ((100, 100), (100, 100), True),
        ((100, 0), (4, 0), False),
        ((80, 20), (0, 0), False),
        ((396, 64), (388, 152), False),
        ((3960, 640), (3880, 1520), False),
    ],
)
def test_only_a_judge_shown_to_be_no_better_than_chance_is_refused(on_good, on_bad, refused):
    assert JudgeErrors(Tally(*on_good), Tally(*on_bad)).is_no_better_than_chance() is refused


def test_a_judge_that_may_be_blind_shows_nothing_to_be_good_but_can_still_show_it_bad():
    unknown_misses = JudgeErrors(Tally(800, 200), Tally())
    assert good_share_by_errors(240, 300, 1, unknown_misses).low == 0
    assert good_share_by_errors(30, 300, 1, unknown_misses).high < 0.15
    assert good_share_by_errors(240, 300, 1, JudgeErrors(Tally(5, 5), Tally(5, 5))) == (0.8, 0, 1, 0)


def test_a_corrected_share_stays_between_none_and_all():
    errors = JudgeErrors(Tally(800, 200), Tally(200, 800))
    assert good_share_by_errors(300, 300, 1, errors) == (1, 1, 1, 1)
    assert good_share_by_errors(0, 300, 1, errors) == (0, 0, 0, 0)


def test_a_weak_judge_must_show_more_before_its_rate_is_believed():
    good, weak = (
        good_share_by_errors(260, 300, 1, JudgeErrors(Tally(900, 100), Tally(passed, 1000 - passed)))
        for passed in (490, 510)
    )
    assert good.at_least > good.low and weak.at_least == weak.low
