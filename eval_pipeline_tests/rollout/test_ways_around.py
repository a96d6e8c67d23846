"""Every known way of getting a candidate past a stage."""

import threading

import pytest

from eval_pipeline.common.errors import InputError, ReleaseRefusedError
from eval_pipeline.defs.launching import Launcher
from eval_pipeline.defs.resources import CANDIDATES
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.ledger import STAGES
from eval_pipeline_tests.projects import order_cases

SOMETIMES_WRONG = "if (HERE / 'wrong').exists(): reply['tool_calls'] = []"


def refusal(project, label="agent", override=None):
    with pytest.raises(ReleaseRefusedError) as raised:
        stages.start(project.workspace, label, override)
    return str(raised.value)


def fail_once(project, **asked):
    marker = project.write("wrong", "")
    assert project.evaluate(**asked).verdict == "fail"
    marker.unlink()


def test_the_gate_is_checked_before_anything_else(project):
    ran = project.cli("rollout", "start", "--candidate", "new")
    assert ran.code == 1 and "new has no verdict" in ran.text


@pytest.mark.parametrize(
    ("body", "reason"), [("reply['tool_calls'] = []", "is fail"), ("raise ConnectionRefusedError", "is inconclusive")]
)
def test_no_override_excuses_a_verdict_that_is_not_a_pass(driver, project, body, reason):
    project.agent(body).evaluate()
    assert reason in refusal(project, override="urgent")


def test_a_partial_run_does_not_release(driver, project):
    assert project.evaluate(ids=["order-0"]).partial
    assert "part of the suite" in refusal(project)


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (lambda project: project.agent("pass"), "agent"),
        (lambda project: project.cases(order_cases(4)), "suite"),
        (lambda project: project.configure(layers={"reasoning": {"threshold": 0.99}}), "thresholds"),
        (lambda project: project.configure(judge={"model": "m"}), "judge"),
    ],
)
def test_a_verdict_for_something_else_does_not_release_or_resume(driver, project, change, part):
    project.evaluate()
    change(project)
    assert f"the {part} changed" in refusal(project)
    with pytest.raises(InputError, match=f"the {part} changed"):
        project.evaluate(resume=True)


def test_code_graders_alone_do_not_release_unless_allowed(driver, project):
    project.evaluate()
    driver.configure(allow_code_graders_only=False)
    assert "code graders only" in refusal(project)


def test_a_later_failure_supersedes_a_pass_under_any_label(driver, project):
    project.agent(SOMETIMES_WRONG).evaluate()
    fail_once(project, label="other")
    assert "superseded" in refusal(project, override="urgent")


@pytest.mark.parametrize("hide", ["nothing", "new label", "killed before its verdict"])
def test_rerunning_until_green_needs_an_override_with_a_reason(driver, project, hide):
    fail_once(project.agent(SOMETIMES_WRONG), label="first" if hide == "new label" else "agent")
    if hide.startswith("killed"):
        next(project.folder.glob(".eval-pipeline/evaluations/*/*/verdicts/*")).unlink()
    assert project.evaluate().passed
    assert "may be luck" in refusal(project)
    with pytest.raises(InputError, match="needs a reason"):
        stages.start(project.workspace, "agent", " ")
    assert stages.start(project.workspace, "agent", "the sandbox was down").detail == "override: the sandbox was down"
    assert driver.step().status == "passed"


def test_an_edited_verdict_is_checked_against_its_grades(driver, project):
    project.agent("reply['tool_calls'] = []").evaluate()
    path = next(project.folder.glob(".eval-pipeline/evaluations/*/*/verdicts/*"))
    path.write_text(path.read_text().replace('"fail"', '"pass"'))
    assert "do not bear out" in refusal(project)


@pytest.mark.parametrize("stage", STAGES[1:])
def test_selecting_a_late_asset_alone_gets_nowhere(driver, project, stage):
    candidate = project.evaluate().candidate
    launcher = Launcher(project.workspace)
    launcher.instance.add_dynamic_partitions(CANDIDATES.name, [candidate])
    if stage != "staging_validation":
        stages.start(project.workspace, "agent")
    with pytest.raises(ReleaseRefusedError):
        launcher.run(f"run_{stage}", candidate)
    assert not driver.history.releases


def test_another_candidate_cannot_ride_on_a_rollout(driver, project):
    driver.reach("production_release")
    stages.approve(project.workspace)
    with pytest.raises(ReleaseRefusedError, match="may not enter"):
        stages.advance(project.workspace, project.evaluate(label="other").candidate, "production_release")


def test_swapping_the_agent_half_way_stops_the_rollout(driver, project):
    driver.reach("production_release")
    stages.approve(project.workspace)
    project.agent("pass")
    with pytest.raises(ReleaseRefusedError, match="agent changed"):
        driver.step()
    assert (driver.history.entries[-1].event, driver.history.releases) == ("refused", [])


def test_staging_must_serve_the_evaluated_version(driver, project):
    driver.configure(staging={"agent": {"python": "agent:respond", "options": {"variant": "other"}}})
    driver.reach("staging_validation")
    with pytest.raises(ReleaseRefusedError, match="not serving"):
        driver.step()


def test_a_failed_stage_cannot_be_run_or_started_again_until_green(driver, project):
    project.agent(SOMETIMES_WRONG)
    driver.reach("staging_validation")
    marker = project.write("wrong", "")
    assert "tool_selection is 0.0%" in driver.step().detail
    marker.unlink()
    with pytest.raises(ReleaseRefusedError, match="paused"):
        driver.step()
    stages.abort(project.workspace, "")
    assert "stopped before" in refusal(project)


def test_an_approval_covers_only_the_stage_that_is_waiting_for_it(driver, project):
    driver.reach("shadow_comparison")
    with pytest.raises(ReleaseRefusedError, match="not waiting for an approval"):
        stages.approve(project.workspace)
    for stage in ("shadow_comparison", "ab_test"):
        assert stages.approve(project.workspace, "no traffic yet").stage == stage
    assert "approve" in driver.step().detail and not driver.history.releases


def test_only_one_of_many_simultaneous_starts_succeeds(driver, project):
    project.evaluate()
    workspaces, refused = [project.workspace for _ in range(6)], []

    def start(workspace):
        try:
            stages.start(workspace, "agent")
        except ReleaseRefusedError as error:
            refused.append(error)

    threads = [threading.Thread(target=start, args=[each]) for each in workspaces]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert (len(driver.history.rollouts), len(refused)) == (1, 5)


def test_a_partition_that_is_not_the_configured_agent_is_refused(project):
    launcher = Launcher(project.workspace)
    launcher.instance.add_dynamic_partitions(CANDIDATES.name, ["agent-0123456789", "../x"])
    for partition in ("agent-0123456789", "../x"):
        with pytest.raises(InputError, match="not the configured agent"):
            launcher.run("release_gate", partition)
