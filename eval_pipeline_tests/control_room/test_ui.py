"""The real UI and daemon, in a browser."""

import os
import re
import signal
import socket
import time
from contextlib import contextmanager, suppress

import dagster as dg
import httpx
import pytest
from playwright.sync_api import expect

from eval_pipeline.defs.instance import open_instance
from eval_pipeline_tests.browser import browser_page
from eval_pipeline_tests.projects import order_cases

pytestmark = pytest.mark.slow
BROKEN = "reply['tool_calls'] = []"
LOCATION = "/locations/eval_pipeline.definitions"


def until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(0.5)
    pytest.fail("it did not happen in time")


class Ui:
    def __init__(self, project, page, url):
        self.page, self.url, self.instance = page, url, open_instance(project.folder)

    def open(self, path):
        self.page.goto(self.url + path)

    def click(self, name):
        self.page.get_by_role("button", name=name).last.click()

    def runs_after(self, action, count=1):
        """The runs that an action launches, once they have ended."""
        before = self.instance.get_runs_count()
        action()
        until(lambda: self.instance.get_runs_count() >= before + count)
        until(lambda: all(each.is_finished for each in self.instance.get_runs(limit=count)))
        return self.instance.get_runs(limit=count)

    def launch(self, job):
        self.open(f"{LOCATION}/jobs/{job}/playground")
        self.click("Launch Run")

    def gate_shows(self, status, candidate, other):
        self.open(f"/assets/pass_k_gate?view=partitions&status={status}")
        expect(self.page.get_by_text(candidate).first).to_be_attached()
        expect(self.page.get_by_text(other)).to_have_count(0)


@contextmanager
def running_ui(project):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        url = f"http://127.0.0.1:{(port := spare.getsockname()[1])}"
    project.write("dagster.yaml", "nux: {enabled: false}")
    log = project.folder / "ui.log"
    process = project.spawn("ui", "--port", str(port), start_new_session=True, stdout=log.open("w"))
    try:
        until(lambda: httpx.get(f"{url}/server_info", trust_env=False).is_success)
        assert "warning" not in log.read_text().lower()
        with browser_page() as page:
            page.set_viewport_size({"width": 1600, "height": 1000})
            yield Ui(project, page, url)
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(60)


def test_verdicts_show_and_stand_and_runs_can_be_repeated_and_stopped(project):
    good = project.gate("--candidate", "good")["candidate"]
    project.agent(BROKEN)
    with running_ui(project) as ui:
        [run] = ui.runs_after(lambda: ui.launch("evaluate_current_agent"))
        assert (run.is_failure, run.tags["verdict"], ui.instance.get_runs_count()) == (True, "fail", 2)

        def colours_are_right():
            ui.gate_shows("FAILED", run.tags["candidate"], good)
            ui.gate_shows("MATERIALIZED", good, run.tags["candidate"])

        colours_are_right()
        ui.open("/assets/evaluation_report")
        with ui.page.expect_popup() as opened:
            ui.page.locator("a[href*='127.0.0.1'][target]").first.click()
        expect(opened.value.get_by_text("FAIL: do not ship").first).to_be_visible()

        def materialize_all():
            ui.open(f"{LOCATION}/jobs/release_gate")
            ui.click("Materialize all")
            ui.page.get_by_role("dialog").get_by_text("All", exact=True).click()
            ui.click(re.compile("Launch"))

        calls = len(project.agent_calls)
        assert sorted(each.tags["verdict"] for each in ui.runs_after(materialize_all, 2)) == ["fail", "pass"]
        assert len(project.agent_calls) == 2 * calls - 6
        colours_are_right()

        def repeat(run_id):
            ui.open(f"/runs/{run_id}")
            ui.click(re.compile("Re-execute"))

        from_the_terminal = ui.instance.get_runs()[-1].run_id
        assert ui.runs_after(lambda: repeat(from_the_terminal))[0].tags["verdict"] == "pass"
        project.cases(order_cases(2000)).agent("time.sleep(0.5)")
        calls = len(project.agent_calls)
        repeat(run.run_id)
        until(lambda: len(project.agent_calls) > calls)

        def terminate():
            ui.click("Terminate")
            ui.page.get_by_role("dialog").get_by_role("button", name=re.compile("Terminate 1 run")).click()

        terminate()
        until(lambda: ui.instance.get_runs(limit=1)[0].status is dg.DagsterRunStatus.CANCELED)
        calls = len(project.agent_calls)
        time.sleep(2)
        assert len(project.agent_calls) == calls < 4000


def test_a_rollback_shows_the_earlier_release_as_live(driver, project):
    driver.reach(None, "one")
    first = driver.live
    project.agent("pass")
    driver.reach(None, "two")
    open_instance(project.folder).add_dynamic_partitions("eval_candidates", [first, second := driver.live])
    with running_ui(project) as ui:

        def shown_live():
            event = ui.instance.get_latest_materialization_event(dg.AssetKey("release_status"))
            return event and event.asset_materialization.metadata["live"].value

        until(lambda: shown_live() == second)
        assert project.cli("rollout", "rollback").code == 0
        until(lambda: shown_live() == first)
        ui.open("/assets/production_release")
        expect(ui.page.get_by_text(f"{first} is live").first).to_be_visible()
        ui.open(f"/assets/production_release?view=partitions&partition={second}")
        expect(ui.page.get_by_text(f"{second} is rolled back").first).to_be_visible()
