import dagster as dg
import pytest

from eval_pipeline.common.errors import InfrastructureError, ReleaseRefusedError
from eval_pipeline.config.production import Bars
from eval_pipeline.config.rollout import Shadow
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.production.incidents import incidents_lacking
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.releases import roll_back_for
from eval_pipeline.rollout.routing import Router
from eval_pipeline.rollout.shadow_verdict import Pair, Side, assess
from eval_pipeline_tests.live_traffic import monitor, session, write_sessions
from eval_pipeline_tests.projects import SONNET
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.trials.test_adapters import reply_to, runtime


def routed_share(project):
    router = Router(project.workspace.project.store_location)
    return sum(router.arm(f"user-{n}") == "candidate" for n in range(2000)) / 2000


def sensor_requests(project):
    launcher = Launcher(project.workspace)
    sensor = launcher.definitions.resolve_sensor_def("rollout_sensor")
    return getattr(
        sensor(dg.build_sensor_context(launcher.instance), eval_workspace=launcher.workspace), "job_name", None
    )


def test_five_stages_from_the_command_line_move_an_agentcore_endpoint_and_roll_back(driver, project, agentcore):
    agentcore.apps["2"] = runtime(reply_to)
    project.configure(agent={"agentcore": ARN, "endpoint": "staging"})
    driver.configure(release={"endpoint": "production"}, staging={"judged_by": "agentcore"})
    project.gate()
    assert "staging_validation passed" in project.cli("rollout", "start", "--candidate", "agent").text
    assert {name for name, _ in agentcore.evaluations} == {"Builtin.GoalSuccessRate", "Builtin.ToolSelectionAccuracy"}

    driver.traffic(30)
    assert "0.1 of 4 hours" in project.cli("rollout", "advance").text
    assert [payload["context"] for _, _, payload in agentcore.invocations[-30:]] == [{"shadow": True}] * 30
    assert sensor_requests(project) == "run_shadow_comparison"
    driver.wait(4 * 3600)
    assert "needs `eval-pipeline rollout approve`" in project.cli("rollout", "advance").text
    assert (routed_share(project), sensor_requests(project)) == (0, None)

    project.cli("rollout", "approve")
    assert routed_share(project) == pytest.approx(0.5, abs=0.04)
    driver.traffic(80)
    project.cli("rollout", "advance")
    assert agentcore.endpoints["production"] == "1"
    assert project.cli("rollout", "approve").code == 0
    assert (agentcore.endpoints["production"], routed_share(project)) == ("2", 0)
    assert {endpoint for endpoint, _, _ in agentcore.invocations} == {"staging"}

    project.gate("--markdown", project.folder / "pr.md")
    assert "Against the current release" in (project.folder / "pr.md").read_text()
    assert project.cli("rollout", "rollback").code == 0 and agentcore.endpoints["production"] == "1"
    assert "rolled back" in project.cli("rollout", "status").text


def test_a_release_counts_only_once_the_version_is_live(driver, project, agentcore):
    agentcore.apps["2"], agentcore.update_fails = runtime(reply_to), True
    project.configure(agent={"agentcore": ARN, "endpoint": "staging"})
    driver.configure(release={"endpoint": "production"}, require_approval=False)
    driver.reach("production_release")
    with pytest.raises(InfrastructureError, match="did not move"):
        driver.step()
    assert not driver.history.releases


def test_shadow_sends_nothing_until_the_tools_are_declared_safe(driver, project):
    driver.configure(shadow={})
    driver.reach("shadow_comparison")
    before = len(project.agent_calls)
    with pytest.raises(ReleaseRefusedError, match="sandboxed"):
        driver.step()
    assert len(project.agent_calls) == before


@pytest.mark.parametrize("body", ["reply['tool_calls'][0]['args']['order_id'] = 'Z999'", "raise TimeoutError"])
def test_shadow_pauses_on_wording_that_only_real_traffic_has(driver, project, body):
    project.agent(f"if 'parcel' in text: {body}")
    driver.reach("shadow_comparison")
    driver.step()
    driver.traffic(30, "My parcel A1001?")
    assert "-100.0 points" in driver.step().detail
    assert "paused" in project.cli("rollout", "status").text and sensor_requests(project) is None


@pytest.mark.parametrize(
    ("traffic", "reason"), [({"candidate_order": "Z999"}, "harm"), ({"arm": "live"}, "wrong split")]
)
def test_an_ab_test_stops_and_takes_users_off_the_candidate(driver, project, traffic, reason):
    driver.configure(require_approval=False)
    driver.reach("ab_test")
    driver.step()
    driver.traffic(60, **traffic)
    assert driver.step().detail.startswith(reason) and routed_share(project) == 0


def test_the_default_split_is_five_percent_and_ends_with_an_abort(driver, project):
    driver.configure(require_approval=False, ab_test={})
    driver.reach("ab_test")
    driver.step()
    assert routed_share(project) == routed_share(project) == pytest.approx(0.05, abs=0.02)
    assert project.cli("rollout", "abort").code == 0 and routed_share(project) == 0


def test_a_regression_rolls_back_one_release_and_no_more(driver, project):
    driver.configure(auto_rollback_hours=24)
    for label in ("one", "two", "three"):
        project.agent(f"pass  # {label}")
        driver.reach(None, label)
    driver.wait(60)
    write_sessions(project, [session(order="Z999") for _ in range(9)])
    monitor(project)
    [incident] = incidents_lacking(project.workspace.store, "replayed")
    assert [roll_back_for(project.workspace, incident) for _ in range(2)] == [True, False]
    assert driver.live.startswith("two-")
    with pytest.raises(ReleaseRefusedError, match="stopped before"):
        stages.start(project.workspace, "three")


def test_a_regression_of_the_version_before_does_not_roll_back_its_fix(driver, project):
    driver.configure(auto_rollback_hours=24)
    driver.reach(None, "one")
    driver.reach("production_release", "two")
    write_sessions(project, [session(order="Z999") for _ in range(9)])
    driver.wait(120)
    stages.approve(project.workspace)
    driver.step()
    driver.wait(600)
    monitor(project)
    assert not roll_back_for(project.workspace, incidents_lacking(project.workspace.store, "replayed")[0])


def test_rolling_back_a_deploy_that_broke_half_way_restores_the_last_good_release(driver, project):
    for label in ("one", "two"):
        driver.reach(None, label)
    driver.reach("production_release", "three")
    hook = project.folder / "ops/hook.py"
    hook.write_text(hook.read_text() + "    assert not candidate.startswith('three')\n")
    stages.approve(project.workspace)
    with pytest.raises(InfrastructureError, match="hook failed"):
        driver.step()
    assert project.cli("rollout", "rollback").code == 0
    assert driver.live == driver.history.releases[-1].candidate and driver.live.startswith("two-")


def test_an_ab_test_fails_a_candidate_that_only_the_judge_finds_worse(driver, project, model):
    model.judge = lambda asked: "candidate" not in asked.prompt
    driver.configure(require_approval=False)
    project.configure(
        judge={"model": SONNET},
        layers={"reasoning": {"graders": ["no_loops"]}, "output_quality": {"graders": ["output"]}},
    )
    driver.reach("ab_test")
    driver.step()
    driver.traffic(80)
    assert driver.step().detail.startswith("harm")


def test_a_split_lapses_unwatched_and_users_seen_meanwhile_do_not_count(driver, project):
    driver.configure(require_approval=False)
    driver.reach("ab_test")
    driver.step()
    driver.wait(2 * 3600)
    assert routed_share(project) == 0 and "monitoring has not run" in driver.step().detail
    driver.traffic(80)
    assert driver.step().status == "waiting"
    driver.traffic(80)
    assert driver.step().status == "passed"


@pytest.mark.parametrize(
    ("count", "change", "status"),
    [
        (0, {}, "passed"),
        (12, {"passed": None}, "waiting"),
        (11, {"slowest_s": 100}, "waiting"),
        (250, {"tools": []}, "failed"),
    ],
)
def test_shadow_passes_only_when_every_comparison_is_settled(count, change, status):
    good = Side(passed=True, breach=False, crashed=False, slowest_s=1, tools=["get_order"])
    pairs = [
        Pair(session_id="s", live=good, candidate=good.model_copy(update=change if n < count else {}), reason="")
        for n in range(250)
    ]
    assert assess(pairs, 5, Shadow(), Bars()).status == status


def test_shadow_says_why_it_has_no_pairs_and_does_not_wait_for_ever(driver, project):
    driver.reach("shadow_comparison")
    driver.step()
    driver.traffic(5, "I am jo@example.com, A1001")
    driver.wait(8 * 86_400)
    progress = driver.step()
    assert progress.status == "failed" and "5 sessions were not copied" in progress.detail


def test_a_mistyped_hook_is_found_before_the_first_stage(driver, project):
    driver.configure(release={"hook": "ops.hook:deplyo"})
    project.gate()
    ran = project.cli("rollout", "start", "--candidate", "agent")
    assert ran.code == 2 and "Cannot import ops.hook:deplyo" in ran.text
    assert "staging_validation" not in project.cli("rollout", "status").text
