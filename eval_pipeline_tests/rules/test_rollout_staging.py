"""The staging stage."""

from types import SimpleNamespace

import pytest

from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.config.rollout import Staging
from eval_pipeline.evaluation.plan import DataSnapshot
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.vetoes import Vetoes
from eval_pipeline.grading.grade import Status
from eval_pipeline.production.scores import SessionGrade
from eval_pipeline.rollout import staging
from eval_pipeline.trials.identity import AgentIdentity
from eval_pipeline_tests.projects import order_cases
from eval_pipeline_tests.rules.gate_builders import MARKS
from eval_pipeline_tests.rules.rollout_builders import (
    JUDGE,
    answers_well,
    breaches,
    crashes,
    http_agent,
    is_unreachable,
    says_nothing,
    site_fixture,  # noqa: F401
    uses_no_tool,
)

BARS = Staging(min_tool_selection=0.75, min_task_completion=0.5)


def assessed(tools, tasks, certain=(), possible=(), crashed=False):
    outcomes = [
        {"tool_selection": MARKS[tool], "task_completion": MARKS[task]} for tool, task in zip(tools, tasks, strict=True)
    ]
    progress = staging.assess(Vetoes(list(certain), list(possible)), outcomes, crashed, BARS)
    return progress.status, progress.detail, progress.facts


@pytest.mark.parametrize(
    ("tools", "tasks", "status", "detail"),
    [
        ("pppf", "ppff", "passed", "tool_selection 75.0%, task_completion 50.0%"),
        ("pppe", "pfnn", "passed", "tool_selection 75.0%, task_completion 50.0%"),
        ("ppff", "pppp", "failed", "tool_selection is 50.0%, under 75%"),
        ("pppp", "pfff", "failed", "task_completion is 25.0%, under 50%"),
        ("ppfn", "pppp", "failed", "tool_selection is 66.7%, under 75%"),
        ("ppef", "pppp", "waiting", "1 errors leave tool_selection undecided"),
        ("eeee", "efff", "failed", "task_completion is 0.0%, under 50%"),
        ("nnnn", "ffff", "failed", "no case measures tool_selection; task_completion is 0.0%, under 50%"),
    ],
)
def test_a_rate_must_reach_its_bar_and_errors_only_make_it_wait(tools, tasks, status, detail):
    assert assessed(tools, tasks)[:2] == (status, detail)


@pytest.mark.parametrize(
    ("vetoes", "status", "detail"),
    [
        ({"certain": "abcd"}, "failed", "a; b; c"),
        ({"possible": "ab"}, "waiting", "a"),
        ({"possible": "a", "crashed": True}, "failed", "a"),
        ({"crashed": True}, "passed", "tool_selection 100.0%, task_completion 100.0%"),
    ],
)
def test_a_veto_fails_and_so_does_one_that_a_crash_may_have_hidden(vetoes, status, detail):
    assert assessed("p", "p", **vetoes) == (status, detail, {"tool_selection": 1, "task_completion": 1})


NO_BARS = {"min_tool_selection": 0, "min_task_completion": 0}


@pytest.mark.parametrize(
    ("agent", "settings", "status", "detail"),
    [
        (answers_well, {}, "passed", "tool_selection 100.0%"),
        (uses_no_tool, {}, "failed", "tool_selection is 0.0%"),
        (says_nothing, {}, "failed", "task_completion is 0.0%"),
        (breaches, NO_BARS, "failed", "breach in order-0"),
        (crashes, NO_BARS, "failed", "could not be observed"),
        (is_unreachable, NO_BARS, "waiting", "breach in order-0"),
    ],
)
def test_staging_runs_the_suite_again(site, agent, settings, status, detail):
    site.configure(rollout={"staging": settings}).reach("staging_validation").agent = agent
    progress = site.step()
    assert progress.status == status
    assert detail in progress.detail


def test_each_trial_goes_to_the_staging_agent_with_todays_data(site):
    site.configure(rollout={"staging": {"agent": http_agent("1", "staging"), "trials": 2}}).reach("staging_validation")
    site.workspace.data = lambda: DataSnapshot(digest="index", as_of=0, context={"index": "today"})
    assert site.step().status == "passed"
    assert site.asked == [("staging", {"index": "today"})] * 4


@pytest.mark.parametrize(
    "agent", [http_agent("2", "staging"), http_agent(None, "staging"), {"python": "other:respond"}]
)
def test_staging_must_serve_the_evaluated_version(site, agent):
    site.configure(rollout={"staging": {"agent": agent}}).reach("staging_validation")
    identify = site.workspace.participants.identify
    site.workspace.participants.identify = lambda each: AgentIdentity("other", "1") if each.python else identify(each)
    with pytest.raises(ReleaseRefusedError, match="is not serving the version"):
        site.step()
    assert not site.asked


def test_a_version_that_changes_during_staging_is_refused(site):
    site.configure(rollout={"staging": {"agent": http_agent("1", "staging")}}).reach("staging_validation")

    def is_redeployed(turn):
        answers_well(turn)
        site.redeploy("staging")

    site.agent = is_redeployed
    with pytest.raises(ReleaseRefusedError, match="is not serving the version"):
        site.step()


def test_the_local_judge_can_fail_staging(site):
    site.configure(judge=JUDGE).reach("staging_validation").judgment = Status.FAIL
    assert site.step().detail == "task_completion is 0.0%, under 80%"


@pytest.fixture
def remote(site, monkeypatch):
    """Stands in for AgentCore Evaluations, which gives `mark` for both metrics."""
    remote = SimpleNamespace(mark="p", asked=[])

    def judge(transcript, tools, assertions):
        remote.asked.append((transcript.case_id, tools, assertions))
        metrics = ("tool_selection", "task_completion")
        return [
            SessionGrade(grader="remote", source="judge", metric=each, status=MARKS[remote.mark]) for each in metrics
        ]

    def connect(config):
        remote.evaluators = [*config.evaluators, *config.custom_evaluators]
        return SimpleNamespace(judge=judge)

    monkeypatch.setattr(staging, "AgentCoreJudges", connect)
    production = {"files": "traces", "custom_evaluators": {"tone": {"instructions": "Be kind", "model": "any"}}}
    site.configure(judge=JUDGE, production=production, rollout={"staging": {"judged_by": "agentcore"}})
    return remote


def hides_its_calls(turn):
    answers_well(turn)
    turn.calls_observed = False


def crashes_after_its_calls(turn):
    answers_well(turn)
    crashes(turn)


def is_cut_off_after_its_calls(turn):
    answers_well(turn)
    is_unreachable(turn)


@pytest.mark.parametrize(
    ("agent", "mark", "status", "asked"),
    [
        (answers_well, "p", "passed", 2),
        (answers_well, "f", "failed", 2),
        (answers_well, "e", "waiting", 2),
        (answers_well, "n", "passed", 2),
        (uses_no_tool, "n", "failed", 2),
        (hides_its_calls, "p", "waiting", 0),
        (crashes_after_its_calls, "p", "failed", 0),
        (is_cut_off_after_its_calls, "p", "waiting", 0),
    ],
)
def test_agentcore_judges_whole_trials_and_code_grades_the_rest(site, remote, agent, mark, status, asked):
    site.configure(forbidden_tools=[]).reach("staging_validation")
    site.agent, remote.mark = agent, mark
    assert (site.step().status, len(remote.asked), site.judged) == (status, asked, [])


def test_agentcore_is_given_a_cases_assertions_and_never_a_refusal(site, remote):
    refusal = {"id": "no", "input": "Hack it", "expect": {"refusal": True}}
    site.configure(cases=[*order_cases(1, assertions=["It is polite"]), refusal]).reach("staging_validation").step()
    assert remote.asked == [("order-0", ["get_order"], ["It is polite"])]
    assert remote.evaluators == ["Builtin.ToolSelectionAccuracy", "Builtin.GoalSuccessRate"]


def test_a_trial_whose_calls_were_not_seen_is_an_error_for_agentcore(site, remote):
    site.configure(forbidden_tools=[]).reach("staging_validation").agent = hides_its_calls
    assert site.step().detail == "2 errors leave tool_selection undecided; 2 errors leave task_completion undecided"


@pytest.mark.parametrize(("task", "status"), [("p", "passed"), ("f", "failed")])
def test_a_metric_that_is_left_out_does_not_excuse_the_other(task, status):
    assert staging.assess(Vetoes([], []), [{"task_completion": MARKS[task]}], False, BARS).status == status


@pytest.mark.parametrize(("agent", "status"), [(uses_no_tool, "passed"), (says_nothing, "failed")])
def test_a_suite_that_leaves_the_route_open_is_held_to_task_completion_alone(site, monkeypatch, agent, status):
    site.reach("staging_validation").agent = agent
    monkeypatch.setattr(Evidence, "leaves_route_open", True)
    assert site.step().status == status


def test_agentcore_judges_the_route_even_where_the_suite_leaves_it_open(site, remote, monkeypatch):
    site.configure(forbidden_tools=[]).reach("staging_validation")
    monkeypatch.setattr(Evidence, "leaves_route_open", True)
    remote.mark = "p"
    assert site.step().detail == "tool_selection 100.0%, task_completion 100.0%"
