import dagster as dg
import pytest

from eval_pipeline.defs.launching import Launcher
from eval_pipeline.errors import InfrastructureError, ReleaseRefusedError
from eval_pipeline.production.incidents import incidents_lacking
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.releases import roll_back_for
from eval_pipeline.rollout.routing import Router
from eval_pipeline_tests.live_traffic import monitor, session, write_sessions
from eval_pipeline_tests.servers.agentcore import ARN
from eval_pipeline_tests.trials.test_adapters import reply_to, runtime


def routed_share(project):
    router = Router(project.workspace.project.store_location)
    return sum(router.arm(f"user-{n}") == "candidate" for n in range(2000)) / 2000


def sensor_requests(project):
    launcher = Launcher(project.workspace)
    sensor = launcher.definitions.resolve_sensor_def("rollout_sensor")
    return getattr(sensor(dg.build_sensor_context(launcher.instance), evals=launcher.workspace), "job_name", None)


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
