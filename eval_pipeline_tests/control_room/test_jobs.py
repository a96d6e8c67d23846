"""The jobs that people launch."""

import dagster as dg
import pytest

from eval_pipeline import api
from eval_pipeline.common.errors import PipelineError
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.resources import open_workspace
from eval_pipeline.starters import write_starter
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.drafts import Drafts


def test_a_rollout_is_started_aborted_and_rolled_back_by_jobs(driver, project):
    for label in ("one", "two"):
        project.agent(f"label = {label!r}")
        driver.reach(None, label)
    assert project.agent().evaluate(label="three").passed
    launcher = Launcher(project.workspace)
    launcher.run("start_rollout", config={"start": {"candidate": "three"}})
    assert driver.history.active.stage == "staging_validation"
    launcher.run("abort_rollout", config={"abort": {"reason": "not today"}})
    assert driver.history.active is None and driver.live.startswith("two-")
    launcher.run("roll_back_release", config={"restore": {"reason": "complaints"}})
    assert driver.live.startswith("one-")


def test_a_draft_is_approved_by_a_job(project):
    Drafts(project.workspace.store).add(Case(id="thanks", input="Thanks", expect={"tools": []}), "generated")
    Launcher(project.workspace).run("review_drafts", config={"review": {"approve": ["thanks"]}})
    assert "thanks" in {case.id for case in project.workspace.suite}


def test_the_current_agents_run_fails_when_there_is_no_verdict(project):
    project.configure(agent={"http": "http://127.0.0.1:9"}, trials=1)
    with pytest.raises(PipelineError, match="INCONCLUSIVE"):
        Launcher(project.workspace).run("evaluate_current_agent")


@pytest.mark.slow
def test_the_current_agents_run_builds_the_examples_index(tmp_path):
    write_starter(tmp_path, "dealer-search")
    launcher = Launcher(open_workspace(tmp_path / "eval.yaml"))
    result = launcher.run("evaluate_current_agent", config={"register_and_evaluate": {"ids": ["no-bidding"]}})
    assert launcher.instance.get_run_by_id(result.run_id).tags["verdict"] == "pass, partial"
    assert launcher.instance.get_latest_materialization_event(dg.AssetKey("vehicle_index"))
    assert not launcher.instance.get_latest_materialization_event(dg.AssetKey("pass_k_gate"))


def test_results_load_from_a_store_on_s3(project, bucket):
    assert project.configure(store=bucket).evaluate().passed

    @dg.asset(io_manager_key="memory")
    def statuses(tool_usage_results):
        return list(tool_usage_results.status)

    own = dg.Definitions(
        [statuses], jobs=[dg.define_asset_job("j", [statuses])], resources={"memory": dg.mem_io_manager}
    )
    job = dg.Definitions.merge(own, api.dagster_definitions(project.path)).resolve_job_def("j")
    assert job.execute_in_process().output_for_node("statuses") == ["pass"] * 6
