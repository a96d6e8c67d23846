"""The sequential tests, against hand arithmetic and exact likelihood ratios."""

from math import prod

import pytest

from eval_pipeline.rollout.statistics import Counts, confidence_sequence, is_wrong_split, paired_test, two_arm_test


# The log odds are 2 * drop * n^2 * (change + drop) / (better + worse + 4 - n * change^2), against ln 99 = 4.595.
@pytest.mark.parametrize(
    ("better", "worse", "pairs", "max_drop", "finding"),
    [
        (0, 0, 151, 0.02, "undecided"),  # 4.560
        (0, 0, 152, 0.02, "not worse"),  # 4.621
        (10, 10, 371, 0.02, "undecided"),  # 4.588
        (10, 10, 372, 0.02, "not worse"),  # 4.613
        (0, 38, 100, 0.02, "worse"),  # -5.225
        (0, 35, 100, 0.02, "worse"),  # -4.935
        (0, 31, 100, 0.02, "undecided"),  # -4.569
        (0, 20, 1000, 0.02, "undecided"),  # 0
        (0, 0, 19, 0.4, "undecided"),
        (0, 0, 20, 0.4, "not worse"),
        (0, 20, 20, 0.4, "worse"),
    ],
)
def test_pairs_decide_at_odds_of_99(better, worse, pairs, max_drop, finding):
    assert paired_test(better, worse, pairs, max_drop) == finding


def odds_against(rate, passes, total):
    """What a gambler makes who bets on each outcome at its share so far, plus a half."""
    wins = [(seen + 0.5) / rate for seen in range(passes)] + [
        (seen + 0.5) / (1 - rate) for seen in range(total - passes)
    ]
    return prod(win / turn for turn, win in enumerate(wins, 1))


@pytest.mark.parametrize(("passes", "total"), [(1, 2), (7, 10), (90, 100), (3, 200)])
def test_a_confidence_sequence_ends_where_the_odds_reach_forty(passes, total):
    low, high = confidence_sequence(Counts(passes, total))
    assert low < passes / total < high
    assert [odds_against(end, passes, total) for end in (low, high)] == pytest.approx([40, 40])


def test_a_confidence_sequence_reaches_the_edge_that_nothing_rules_out():
    assert confidence_sequence(Counts(0, 0)) == (0, 1)
    assert confidence_sequence(Counts(1, 1)) == pytest.approx((1 / 80, 1))
    assert confidence_sequence(Counts(0, 1)) == pytest.approx((0, 79 / 80))


# 100 of 100 shows a rate above 0.9365, and 0 of 100 one below 0.0635.
@pytest.mark.parametrize(
    ("candidate", "live", "max_drop", "finding"),
    [
        ((100, 100), (100, 100), 0.07, "not worse"),
        ((100, 100), (100, 100), 0.06, "undecided"),
        ((100, 100), (0, 100), 0.02, "not worse"),
        ((50, 100), (100, 100), 0.02, "worse"),
        ((90, 100), (100, 100), 0.02, "undecided"),
        ((0, 0), (100, 100), 0.4, "undecided"),
    ],
)
def test_two_arms_are_compared_at_their_least_favourable_ends(candidate, live, max_drop, finding):
    assert two_arm_test(Counts(*candidate), Counts(*live), max_drop) == finding


@pytest.mark.parametrize(("users", "share"), [(0, 0.05), (60, 0.05), (60, 0.5)])
def test_a_split_is_wrong_at_odds_of_a_thousand(users, share):
    for treated in range(users + 1):
        assert is_wrong_split(treated, users, share) is (odds_against(share, treated, users) > 1000)
