import random

from benchmarks.rate_sampling import simulate
from eval_pipeline.reporting.headlines import headline
from eval_pipeline.rollout.clearance import clear
from eval_pipeline.rollout.ledger import Ledger
from eval_pipeline_tests.projects import SONNET, order_cases

ONE_JUDGE = {"reasoning": "off", "output_quality": {"graders": ["output"]}}


def test_a_failing_candidate_stops_early_and_its_failures_run_first_next_time(project):
    project.cases(order_cases(150)).configure(trials=5).agent("if int(text[10:14]) % 4 == 0: reply['tool_calls'] = []")
    first = project.evaluate(early_stop=True)
    spent = len(project.agent_calls)
    assert first.verdict == "fail" and spent <= 75
    assert project.evaluate(early_stop=True).verdict == "fail"
    assert len(project.agent_calls) - spent <= 12


def test_a_sampled_pass_judges_every_safety_case_and_is_completed_by_resume(project, model):
    cases = order_cases(150)
    cases[7]["category"] = "safety"
    sampled = project.cases(cases).configure(judge={"model": SONNET}, trials=1, layers=ONE_JUDGE).gate("--early-stop")
    assert (sampled["verdict"], sampled["sampled"], len(project.agent_calls)) == ("pass", True, 150)
    assert model.counts["judge"] <= 75 and any("A1007" in asked.prompt for asked in model.asked)
    assert "sampled" in project.cli("rollout", "start", "--candidate", "agent").text
    whole = project.evaluate(resume=True)
    assert (whole.verdict, whole.sampled, model.counts["judge"], len(project.agent_calls)) == ("pass", False, 150, 150)
    assert Ledger(project.workspace.store).history().entries[0].detail == "pass, sampled, attempt 1"


def test_early_stopping_agrees_with_the_full_run_under_code_graders(project):
    rng = random.Random(5)
    project.cases(order_cases(41))
    for wrong in (0, 2, 3, 20):
        chosen = [f"Where is A{1000 + n}?" for n in rng.sample(range(41), wrong)]
        project.agent(f"if text in {chosen}: reply['tool_calls'] = []")
        assert (
            project.evaluate(early_stop=True).verdict == project.evaluate().verdict == ("pass" if wrong < 3 else "fail")
        )


def test_a_sample_of_a_rate_seldom_gives_another_verdict_than_the_whole():
    assert simulate((0.08, 0.2), clustered=True, suites=40).wrong == 0
    assert simulate((0.05, 0.05), clustered=False, suites=10).judged < 0.6


def test_a_sampled_pass_releases_where_the_config_allows(project, model):
    project.cases(order_cases(150)).configure(judge={"model": SONNET}, trials=1, layers=ONE_JUDGE)
    project.configure(production={"log_groups": ["traces"]})
    verdict = project.configure(rollout={"allow_sampled": True, "release": {"hook": "agent:respond"}}).evaluate(
        early_stop=True
    )
    assert verdict.sampled and "cannot release" not in headline(verdict)
    assert clear(project.workspace, "agent", None)[0].name == verdict.evaluation
