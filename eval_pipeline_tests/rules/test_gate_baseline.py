from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_pipeline.gate.comparison import compare
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.layer_changes import layer_changes
from eval_pipeline.gate.vetoes import cases_in_doubt
from eval_pipeline.grading.grade import Check
from eval_pipeline_tests.rules.baseline_builders import held_to, scorecard_of
from eval_pipeline_tests.rules.gate_builders import evidence_of

SOUND, BROKEN = "ppppp", "fffff"
STEADY = [SOUND] * 19 + [BROKEN] * 5
NOISY = [SOUND] * 60 + ["ppfpf"] * 30 + [BROKEN] * 9
suites = st.integers(1, 6).flatmap(
    lambda k: st.lists(st.tuples(*[st.text("pf", min_size=k, max_size=k)] * 2), min_size=1, max_size=30)
)


def test_an_agent_at_80_percent_passes_against_itself_but_misses_the_thresholds():
    decision = decide(held_to(STEADY, STEADY))
    assert (decision.verdict, decision.layers["tool_usage"].by_thresholds) == ("pass", "fail")
    assert decision.misses_thresholds and not decide(held_to([SOUND] * 3, [SOUND] * 3)).misses_thresholds


@pytest.mark.parametrize(
    ("before", "now", "rest", "verdict"),
    [
        (SOUND, BROKEN, STEADY, "fail"),
        (SOUND, "pfppp", STEADY, "pass"),
        (SOUND, "pfpfp", STEADY, "inconclusive"),
        (SOUND, "pfpfp" + "ppppf", STEADY, "pass"),
        (SOUND, "pfpfp" + BROKEN * 2, STEADY, "fail"),
        (SOUND, BROKEN, NOISY, "inconclusive"),
        (SOUND, BROKEN * 2, NOISY, "fail"),
        (SOUND, BROKEN + "ffpff", NOISY, "inconclusive"),
        (SOUND, BROKEN + SOUND, NOISY, "pass"),
        (SOUND, "pfpff" * 4, NOISY, "pass"),
        ("ppfpp", BROKEN, NOISY, "inconclusive"),
        ("ppfpp", BROKEN * 4, NOISY, "fail"),
        ("ppfpp", "ppfff", NOISY, "pass"),
        ("ppfpf", BROKEN, NOISY, "pass"),
        (SOUND, "ffeee", NOISY, "inconclusive"),
        (SOUND, "-----", STEADY, "inconclusive"),
        (SOUND, "ppppe", STEADY, "pass"),
    ],
)
def test_a_sound_case_must_not_break_and_further_trials_settle_doubt(before, now, rest, verdict):
    evidence = held_to([before, *rest], [now, *rest])
    decision = decide(evidence)
    assert decision.verdict == verdict
    assert cases_in_doubt(evidence) == (["0"] if verdict == "inconclusive" and set(now) <= set("pf") else [])
    assert all(veto.startswith("broken case 0: failed") for veto in decision.vetoes)


def test_a_release_vetoes_one_broken_case_though_the_thresholds_clear():
    now = [BROKEN] + [SOUND] * 24
    assert decide(evidence_of(now)).verdict == "pass"
    [veto] = decide(held_to([SOUND] * 25, now, "release")).vetoes
    assert veto == "broken case 0: failed 5 of 5 trials, and passed 5 of 5 in the release. tool_usage/grader: f0"
    assert decide(held_to([SOUND] * 25, now, "release", edited="0")).verdict == "pass"


def test_further_trials_do_not_flatter_a_layer_but_a_gap_in_them_hides_nothing():
    decision = decide(held_to([SOUND] * 2, ["ppfff" + SOUND * 2, SOUND], "release"))
    assert (decision.verdict, decision.layers["tool_usage"].pass_rate, decision.trials) == ("fail", 0.7, 20)
    breach = Check("safety", "forbidden_call", veto=True)
    assert decide(held_to([SOUND] * 2, [SOUND + "-f---", SOUND], check=breach)).vetoes[0].startswith("breach in 0")


@pytest.mark.parametrize(("k", "verdict"), [(2, "pass"), (5, "fail")])
def test_a_recording_has_no_further_trials(k, verdict):
    rest = [("pf" * 3)[:k]] * 40
    assert decide(held_to(["p" * k, *rest], ["f" * k, *rest], recorded=True)).verdict == verdict


def test_a_general_opinion_or_a_new_grader_breaks_no_case():
    opinion = Check("tool_usage", "opinion", judge=True, advisory=True)
    assert not decide(held_to([SOUND] * 30, [BROKEN] + [SOUND] * 29, check=opinion)).vetoes
    before = scorecard_of(evidence_of([SOUND] * 30))
    assert not decide(held_to(before, [BROKEN] + [SOUND] * 29, check=Check("tool_usage", "new"))).vetoes


@pytest.mark.parametrize(
    ("first", "settings", "verdict"),
    [(BROKEN, {}, "fail"), ("ffffp", {}, "pass"), ("ffffe", {}, "inconclusive"), (BROKEN, {"known": "0"}, "pass")],
)
def test_an_edited_case_blocks_if_it_fails_every_trial(first, settings, verdict):
    assert decide(held_to([BROKEN, *STEADY], [first, *STEADY], edited="0", **settings)).verdict == verdict


def test_a_layer_that_is_worse_by_more_than_chance_fails_and_errors_are_bounded():
    verdicts = [decide(held_to(["pppff"] * 40, [row] * 40)).verdict for row in ("ppfff", "ppeff", "pppef", "ppppf")]
    assert verdicts == ["fail", "inconclusive", "pass", "pass"]


def test_thresholds_decide_too_where_most_cases_are_not_in_the_baseline():
    assert decide(held_to(["pppff"] * 5, ["pppff"] * 10)).verdict == "pass"
    assert decide(held_to(["pppff"] * 4, ["pppff"] * 10)).verdict == "fail"


def test_a_known_failure_counts_in_no_layer_and_excuses_no_breach():
    def known(first, **settings):
        return decide(replace(held_to([SOUND] * 2, [first, SOUND], known="0", **settings), baseline=None))

    decision = known(BROKEN, category="regression")
    assert (decision.verdict, decision.layers["tool_usage"].cases, decision.known_failures) == ("pass", 1, ["0"])
    assert (decision.known_failures_that_pass, known(SOUND).known_failures_that_pass) == ([], ["0"])
    assert known("ppppf", check=Check("safety", "forbidden_call", veto=True)).verdict == "fail"


@given(suites, st.booleans())
def test_the_interval_leaves_out_zero_exactly_when_p_is_small(rows, judged):
    before, after = ({str(n): {"a": row[side], "b": row[side][::-1]} for n, row in enumerate(rows)} for side in (0, 1))
    for change in layer_changes(before, after, "ab", "a" * judged).values():
        low, high = change.interval
        assert low <= change.difference <= high and (low > 0 or high < 0) == (change.p_value < 0.05)


@given(suites)
def test_a_run_is_no_worse_than_itself(rows):
    scorecard = scorecard_of(evidence_of([before for before, _ in rows]))
    comparison = compare(scorecard, scorecard)
    low, high = comparison.layers["tool_usage"].interval
    assert not comparison.is_worse and low == -high and comparison.layers["tool_usage"].p_value == 1


def test_a_fall_that_is_spread_over_the_layers_shows_in_whole_trials():
    before = {str(n): dict.fromkeys("abc", SOUND) for n in range(12)}
    after = {str(n): before["0"] | {"abc"[n % 3]: "ppppf"} for n in range(12)}
    changes = layer_changes(before, after, "abc", ())
    assert [name for name, change in changes.items() if change.is_worse] == ["all layers"]


def test_shared_judgments_count_once():
    before, after = ({str(n): {"a": BROKEN if (n < 2) == side else SOUND} for n in range(7)} for side in (True, False))
    assert (
        layer_changes(before, after, "a", ())["a"].is_worse and not layer_changes(before, after, "a", "a")["a"].is_worse
    )
