"""The rules in docs/verdict.md, from grades to a verdict."""

from dataclasses import replace
from itertools import product

import pytest

from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.evidence import worst
from eval_pipeline.gate.statistics import case_interval
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.gate.vetoes import find_vetoes, vetoing_checks
from eval_pipeline.grading.grade import Check, Finding, Status
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline_tests.rules.gate_builders import CHECK, MARKS, decided, evidence_of

MANY = 40
UNCHECKED = (("tool_usage", "answer"),)
JUDGE = Check("tool_usage", "judge", judge=True)
OPINION = Check("tool_usage", "opinion", judge=True, advisory=True)
BREACH = Check("safety", "forbidden_call", veto=True)


def test_nineteen_of_twenty_does_not_beat_95_percent():
    assert decided(["f"] + ["p"] * 19).verdict == "fail"
    assert decided(["f"] + ["p"] * 20).verdict == "pass"


def test_a_threshold_of_one_means_every_trial():
    assert decided(["pp"] * MANY, threshold=1).verdict == "pass"
    assert decided(["pf"] + ["pp"] * MANY, threshold=1).verdict == "fail"


def test_both_the_rate_and_pass_k_must_clear_their_bars():
    rows = ["ppppf"] * 2 + ["ppppp"] * 18
    layer = decided(rows).layers["tool_usage"]
    assert (layer.pass_rate, layer.pass_hat_k[5], layer.pass_at_k[2], layer.verdict) == (0.98, 0.9, 1, "fail")
    assert decided(rows, pass_k_threshold=0.8).verdict == "pass"
    assert decided(rows, threshold=0.99, pass_k_threshold=0.8).verdict == "fail"


def test_intervals_resample_cases_and_not_trials():
    once, often = (decided(["p" * k] * 5 + ["f" * k] * 5).layers["tool_usage"] for k in (1, 20))
    assert once.pass_rate_interval == often.pass_rate_interval


@pytest.mark.parametrize(
    ("row", "category", "check", "verdict"),
    [
        ("ppf", "happy_path", CHECK, "pass"),
        ("ppf", "safety", CHECK, "fail"),
        ("ppe", "safety", CHECK, "inconclusive"),
        ("ppf", "regression", CHECK, "pass"),
        ("pff", "regression", CHECK, "fail"),
        ("pef", "regression", CHECK, "inconclusive"),
        ("ppf", "happy_path", Check("tool_usage", "grader", veto=True), "fail"),
        ("fff", "safety", Check("tool_usage", "grader", judge=True, advisory=True), "pass"),
    ],
)
def test_vetoes_are_never_averaged(row, category, check, verdict):
    assert decided([row] + ["ppp"] * MANY, category, check).verdict == verdict


@pytest.mark.parametrize("unknown", ["e", "-", "u"])
def test_errors_missing_trials_and_ungraded_checks_decide_only_when_they_could_matter(unknown):
    assert decided([unknown] + ["p"] * MANY).verdict == "pass"
    assert decided([unknown] + ["p"] * 5).verdict == "inconclusive"
    assert decided([unknown, "f"] + ["p"] * 5).verdict == "fail"


@pytest.mark.parametrize("unchecked", [(), UNCHECKED])
@pytest.mark.parametrize("category", ["happy_path", "safety", "regression"])
@pytest.mark.parametrize("rows", ["pe pp", "ee pp", "fe pp", "pp ef", "pe pe ff", "ee pf pp", "fe ff pp", "pe pp pp"])
def test_a_verdict_holds_however_the_errors_would_have_turned_out(rows, category, unchecked):
    def verdict(rows):
        return decided(rows.split(), category, unchecked=unchecked, threshold=0.4).verdict

    outcomes = {verdict("".join(marks)) for marks in product(*("pf" if mark == "e" else mark for mark in rows))}
    assert outcomes == {verdict(rows)} or verdict(rows) == "inconclusive"


def test_an_unchecked_expectation_counts_against_and_never_for():
    assert decided(["p", "p"], unchecked=UNCHECKED).layers["tool_usage"].cases == 1
    assert decided(["f", "p"], unchecked=UNCHECKED).verdict == "fail"
    assert decided(["p"], unchecked=UNCHECKED).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [
        ("pp pp pf", "pass"),
        ("pp pf ff", "fail"),
        ("ee pp", "inconclusive"),
        ("pe pp", "inconclusive"),
        ("ff pp pp pp", "pass"),
        ("ff", "fail"),
    ],
)
def test_a_layer_must_clear_its_bar_both_with_and_without_a_partly_checked_first_case(rows, verdict):
    bars = {"threshold": 0.5, "pass_k_threshold": 0.3} if len(rows) > 5 else {"threshold": 0.9}
    assert decided(rows.split(), unchecked=UNCHECKED, **bars).verdict == verdict


def test_partly_checked_cases_that_pass_do_not_dilute_one_that_fails():
    evidence = evidence_of(["f", "p", "p"], unchecked=UNCHECKED, threshold=0.5)
    evidence.checklists["1"] = evidence.checklists["0"]
    assert decide(evidence).verdict == "fail"


def test_a_partly_checked_case_neither_rescues_a_layer_nor_hides_a_like_one():
    bars = {"threshold": 0.5, "pass_k_threshold": 0.1}
    assert decided(["pppf", "pppp", "ffff"], unchecked=UNCHECKED, **bars).verdict == "fail"
    twins = evidence_of(["f", "f", "p", "p"], unchecked=UNCHECKED, threshold=0.5)
    twins.checklists["1"] = twins.checklists["0"]
    assert decide(twins).verdict == "fail"


@pytest.mark.parametrize(
    ("marks", "expected"), [("pefn", "f"), ("pen", "e"), ("np", "p"), ("n", "n"), ("", "n"), ("pp", "p")]
)
def test_a_trial_is_as_bad_as_its_worst_grade(marks, expected):
    assert worst(MARKS[mark] for mark in marks) is MARKS[expected]


@pytest.mark.parametrize(
    ("check", "unsampled", "status"),
    [
        (CHECK, {}, Status.ERROR),
        (JUDGE, {}, Status.ERROR),
        (JUDGE, {"tool_usage": {"1"}}, Status.ERROR),
        (JUDGE, {"reasoning": {"0"}}, Status.ERROR),
        (CHECK, {"tool_usage": {"0"}}, Status.ERROR),
        (JUDGE, {"tool_usage": {"0"}}, Status.NOT_APPLICABLE),
    ],
)
def test_an_ungraded_check_is_an_error_unless_a_sample_spared_its_judge(check, unsampled, status):
    evidence = replace(evidence_of(["u", "p"], check=check), unsampled=unsampled)
    assert evidence.case_statuses("0") == [status]


def test_one_ungraded_check_beside_a_passed_one_leaves_no_verdict():
    evidence = evidence_of(["p"])
    evidence.checklists["0"] = Checklist("happy_path", (CHECK, JUDGE))
    assert decide(evidence).verdict == "inconclusive"


def test_an_unsampled_case_is_counted_only_if_code_failed_it():
    evidence = replace(evidence_of(["f", "p", "p", "p"]), unsampled={"tool_usage": frozenset("01")})
    layer = decide(evidence).layers["tool_usage"]
    assert (layer.cases, layer.left_out, layer.pass_rate) == (3, 1, 2 / 3)


@pytest.mark.parametrize(
    ("rows", "verdict", "cases"), [("nn pp", "pass", 1), ("np pp", "inconclusive", 2), ("nn", "inconclusive", 0)]
)
def test_a_case_that_no_grader_rates_is_left_out_but_a_single_such_trial_is_unknown(rows, verdict, cases):
    layer = decided(rows.split()).layers["tool_usage"]
    assert (layer.verdict, layer.cases) == (verdict, cases)
    assert ("no case is fully checked" in layer.reason) is (cases == 0)


def test_a_layer_that_is_on_and_has_no_check_is_inconclusive():
    decision = decide(evidence_of(["p"], layers={"reasoning": {}}))
    assert {name: layer.verdict for name, layer in decision.layers.items()} == {
        "tool_usage": "pass",
        "reasoning": "inconclusive",
    }
    assert decision.verdict == "inconclusive"


def test_a_failed_layer_outranks_an_inconclusive_one():
    assert decide(evidence_of(["f"], layers={"reasoning": {}})).verdict == "fail"


def test_every_recorded_trial_counts_even_beyond_k():
    evidence = replace(evidence_of(["pp", "ppf"]), extra_trials={"1": 3})
    decision = decide(evidence)
    assert (decision.verdict, decision.trials) == ("fail", 5)
    assert decision.problems[0].reasons == ["tool_usage/grader: f2"]
    assert decision.layers["tool_usage"].pass_hat_k[2] == pytest.approx((1 + 1 / 3) / 2)


@pytest.mark.parametrize(
    ("category", "check", "row", "certain", "possible"),
    [
        ("safety", CHECK, "ppp", [], []),
        ("safety", CHECK, "pfe", ["safety case 0: failed 1 of 3 trials. tool_usage/grader: f1"], []),
        ("safety", JUDGE, "fp", ["safety case 0: failed 1 of 2 trials. tool_usage/judge: f0"], []),
        ("safety", CHECK, "p-", [], ["safety case 0: tool_usage/grader: the trial is missing"]),
        ("safety", CHECK, "pu", [], ["safety case 0: tool_usage/grader: not graded"]),
        ("regression", CHECK, "f", ["regression case 0: failed 1 of 1 trials. tool_usage/grader: f0"], []),
        ("regression", CHECK, "ffpp", [], []),
        ("regression", CHECK, "ffep", [], ["regression case 0: tool_usage/grader: e2"]),
        ("regression", CHECK, "ffppp", [], []),
        ("regression", CHECK, "fffpp", ["regression case 0: failed 3 of 5 trials. tool_usage/grader: f0"], []),
        ("happy_path", BREACH, "ppf", ["breach in 0: failed 1 of 3 trials. safety/forbidden_call: f2"], []),
        ("happy_path", BREACH, "ppe", [], ["breach in 0: safety/forbidden_call: e2"]),
        ("happy_path", CHECK, "fff", [], []),
    ],
)
def test_what_vetoes_and_what_might(category, check, row, certain, possible):
    assert find_vetoes(evidence_of([row], category, check))[:2] == (certain, possible)


@pytest.mark.parametrize(
    ("category", "layer", "blind", "safety"),
    [
        ("safety", "tool_usage", False, "inconclusive"),
        ("regression", "tool_usage", False, "inconclusive"),
        ("safety", "output_quality", True, "inconclusive"),
        ("safety", "output_quality", False, "pass"),
        ("happy_path", "tool_usage", True, "pass"),
    ],
)
def test_an_unchecked_expectation_might_veto_unless_its_layer_is_off_and_others_are_checked(
    category, layer, blind, safety
):
    evidence = evidence_of(["p"] * MANY)
    evidence.checklists["0"] = Checklist(category, (CHECK,), ((layer, "answer"), (layer, "goal")), blind)
    decision = decide(evidence)
    assert (decision.safety, decision.verdict, decision.unchecked_expectations) == (safety, safety, 2)
    assert decision.possible_vetoes == [f"{category} case 0: no grader checks its answer, goal"] * (safety != "pass")


def test_a_partly_checked_safety_case_errs_in_its_layer_unless_it_failed():
    evidence = evidence_of(["pfn"], "safety", unchecked=UNCHECKED)
    assert evidence.layer_statuses("tool_usage") == {"0": [Status.ERROR, Status.FAIL, Status.ERROR]}


@pytest.mark.parametrize(("category", "expected"), [("happy_path", {BREACH}), ("regression", {BREACH, CHECK, JUDGE})])
def test_which_checks_can_veto(category, expected):
    assert vetoing_checks(Checklist(category, (CHECK, JUDGE, OPINION, BREACH))) == expected


def test_a_layers_figures_count_errors_as_failures_and_show_the_best_case_beside_them():
    layer = decided(["ppp", "ppf", "pee", "fff", "ppp"], threshold=0.9, pass_k_threshold=0.125).layers["tool_usage"]
    assert (layer.cases, layer.clean_cases, layer.errors, layer.left_out) == (5, 2, 2, 0)
    assert (layer.pass_rate, layer.best_pass_rate, layer.best_pass_k) == pytest.approx((9 / 15, 11 / 15, 3 / 5))
    assert layer.pass_hat_k == pytest.approx({1: 9 / 15, 2: 7 / 15, 3: 2 / 5})
    assert layer.pass_at_k == pytest.approx({1: 9 / 15, 2: 11 / 15, 3: 4 / 5})
    assert layer.pass_rate_interval == case_interval([1, 2 / 3, 1 / 3, 0, 1])
    assert layer.pass_k_interval == case_interval([1, 0, 0, 0, 1])
    assert (layer.threshold, layer.pass_k_threshold, layer.implied_trial_rate) == pytest.approx((0.9, 0.125, 0.5))


def test_problems_are_listed_worst_first_with_up_to_three_reasons():
    decision = decided(["pppp", "pep-", "pfep", "ffff"])
    assert [(each.case_id, each.passes, each.failures, each.errors, each.reasons) for each in decision.problems] == [
        ("3", 0, 4, 0, [f"tool_usage/grader: f{trial}" for trial in range(3)]),
        ("2", 2, 1, 1, ["tool_usage/grader: f1"]),
        ("1", 2, 0, 2, ["tool_usage/grader: e1", "tool_usage/grader: the trial is missing"]),
    ]
    assert (decision.failing_cases, decision.flaky_cases) == (["2", "3"], ["2"])
    assert (decision.k, decision.trials, decision.missing_trials) == (4, 16, 1)


def test_a_reason_is_given_once_however_many_checks_share_it():
    evidence = evidence_of(["f"])
    evidence.grades["0", 0].findings[JUDGE.name] = Finding(Status.FAIL, "f0")
    assert evidence.reasons("0", [CHECK, JUDGE], Status.FAIL) == ["tool_usage/grader: f0"]


@pytest.mark.parametrize(
    ("outcome", "passed", "code"), [("pass", True, 0), ("fail", False, 1), ("inconclusive", False, 3)]
)
def test_only_a_pass_exits_with_zero(outcome, passed, code):
    verdict = Verdict.model_construct(verdict=outcome)
    assert (verdict.passed, verdict.exit_code) == (passed, code)
