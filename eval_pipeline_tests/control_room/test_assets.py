"""What the assets, checks and sensors tell Dagster."""

import dagster as dg
import pytest

from eval_pipeline import api
from eval_pipeline.common.errors import PipelineError
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.production import regression_sensor
from eval_pipeline.defs.status import status_sensor
from eval_pipeline.evaluation.plan import Request
from eval_pipeline.suite.drafts import Drafts
from eval_pipeline_tests.live_traffic import monitor, session, watching_files, write_sessions
from eval_pipeline_tests.projects import order_cases

AT_80 = "if 'A1004' in text: reply['tool_calls'] = []"


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as opened:
        yield opened


def checks_of(result):
    return {each.check_name: each for each in result.get_asset_check_evaluations()}


def status_events(project):
    return status_sensor(dg.build_sensor_context(), eval_workspace=project.workspace).asset_events


def test_part_of_a_run_moves_no_plot_and_the_check_names_the_bar_that_was_missed(project, instance):
    bars = {"tool_usage": {"threshold": 0.7, "pass_k_threshold": 0.95}}
    launcher = Launcher(project.cases(order_cases(5)).agent(AT_80).configure(layers=bars).workspace, instance)
    candidate = launcher.evaluate(Request()).plan.candidate
    result = launcher.run("release_gate", candidate, {"evaluation_plan": {"ids": ["order-0"]}}, ["pass_k_gate"])
    assert not result.success and instance.get_run_by_id(result.run_id).tags["verdict"] == "pass, partial"
    assert checks_of(result)["tool_usage"].description == "pass^2 is 80.0%, and must beat 95%."
    plots = [
        each.asset_materialization.metadata
        for each in instance.fetch_materializations(dg.AssetKey("verdict"), 9).records
    ]
    assert [each["tool_usage pass^k"].value for each in plots if "tool_usage pass^k" in each] == [0.8]


def test_a_layer_changes_no_definition(project):
    def checks():
        return api.dagster_definitions(project.path).resolve_asset_graph().asset_check_keys

    before = checks()
    project.configure(layers={"domain": {"latency_p50_s": 1}, "reasoning": "off"})
    assert checks() == before


def test_a_production_check_names_the_session_and_what_was_not_measured_has_not_failed(project, instance):
    watching_files(project).configure(forbidden_tools=["get_order"])
    write_sessions(project, [session(session_id="s-1")])
    checks = checks_of(Launcher(project.workspace, instance).run("monitor_production"))
    assert not checks["safety"].passed and all(word in checks["safety"].description for word in ("s-1", "get_order"))
    assert "helpfulness" not in checks and checks["latency_p50_s"].passed


def test_a_teams_own_asset_gets_dataframes(project, instance):
    write_sessions(watching_files(project.cases(order_cases(5)).agent(AT_80)), [session(), session(order="Z999")])
    monitor(project)
    seen, candidate = {}, Launcher(project.workspace, instance).evaluate(Request()).plan.candidate

    @dg.asset
    def ours(case_suite, tool_usage_results, domain_results, production_scores, production_metrics):
        seen.update(locals())

    defs = dg.Definitions.merge(
        api.dagster_definitions(project.path), dg.Definitions([ours], jobs=[dg.define_asset_job("j", [ours])])
    )
    defs.resolve_job_def("j").execute_in_process(instance=instance)
    results = seen["tool_usage_results"]
    assert (len(seen["case_suite"]), len(seen["domain_results"]), set(results.candidate)) == (5, 0, {candidate})
    assert results.groupby("status").size().to_dict() == {"fail": 2, "pass": 8}
    assert sorted(seen["production_scores"].passed) == [False, True]
    assert seen["production_metrics"].set_index("metric").value["hallucination"] == 0.5
    spec = defs.resolve_assets_def("tool_usage_results").get_asset_spec()
    assert [each.name for each in spec.metadata["dagster/column_schema"].columns] == list(results.columns)
    assert (
        instance.get_latest_materialization_event(spec.key).asset_materialization.metadata["dagster/row_count"].value
        == 10
    )


def test_a_waiting_stage_has_not_failed_and_an_approval_names_its_stage(driver, project, instance):
    driver.reach("shadow_comparison")
    launcher, candidate = Launcher(project.workspace, instance), driver.history.active.candidate
    instance.add_dynamic_partitions("eval_candidates", [candidate])
    assert checks_of(launcher.run("run_shadow_comparison", candidate)) == {}
    with pytest.raises(PipelineError, match="nothing was approved"):
        launcher.run("approve_stage", config={"approve": {"candidate": "agent", "stage": "ab_test"}})
    choice = {"candidate": "agent", "stage": "shadow_comparison", "override": "no traffic"}
    launcher.run("approve_stage", config={"approve": choice})
    overridden, overview = status_events(project)
    assert overridden.metadata["status"].value.endswith(": no traffic") and overridden.partition == candidate
    assert overview.metadata["on its way"].value == f"{candidate} at ab_test (needs approval)"


def test_only_its_own_job_rolls_back_and_mined_cases_show_their_status(driver, project, instance):
    driver.configure(auto_rollback_hours=24)
    driver.reach(None, "one")
    project.agent("pass")
    driver.reach(None, "two")
    live, history = driver.live, driver.history.entries
    launcher = Launcher(project.workspace, instance)
    instance.add_dynamic_partitions("eval_candidates", [live])
    assert launcher.run("run_production_release", live).success and driver.history.entries == history

    driver.traffic(40, candidate_order="Z999", arm="candidate")
    [request] = regression_sensor(dg.build_sensor_context(instance), eval_workspace=project.workspace).run_requests
    instance.add_dynamic_partitions("eval_incidents", [incident := request.tags["incident"]])
    launcher.run("handle_regression", incident)
    assert driver.live == live
    launcher.definitions.resolve_job_def(request.job_name).execute_in_process(request.run_config, instance)
    assert driver.live.startswith("one-")

    [draft] = Drafts(project.workspace.store).pending()
    launcher.run("review_drafts", config={"review": {"reject": [draft.id]}})
    [cases] = [each.metadata["cases"].value for each in status_events(project) if "cases" in each.metadata]
    assert "**rejected**" in cases and "Where is A1001?" in cases
