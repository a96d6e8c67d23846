"""Making a version live, and undoing that."""

from unittest.mock import Mock

import pytest

from eval_pipeline.common.errors import InfrastructureError, ReleaseRefusedError
from eval_pipeline.production.incidents import Incident
from eval_pipeline.production.splits import current_split
from eval_pipeline.rollout import releases, stages
from eval_pipeline.rollout.releases import record_gate, roll_back, roll_back_for
from eval_pipeline_tests.rules.rollout_builders import HOUR, RUNTIME, http_agent, score, site_fixture  # noqa: F401


def ready(site, version):
    site.now += 100 * HOUR
    return site.configure(agent=http_agent(version)).reach("production_release")


def released(site, *versions):
    """Returns their candidates' names."""
    names = []
    for version in versions:
        assert ready(site, version).step().status == "passed"
        names.append(site.rollout.candidate)
    return names


def live_versions(site):
    return [entry.facts["version"] for entry in site.ledger.history().releases]


def breach_in_ab_test(site):
    site.monitor([score("user", "candidate", "f", at=site.now, metric="safety")])


def break_half_way(site):
    working, site.hook = site.hook, Mock(side_effect=TimeoutError)
    with pytest.raises(InfrastructureError):
        site.step()
    site.hook = working


def test_a_release_deploys_the_evaluated_version_and_ends_the_rollout(site):
    [name] = released(site, "7")
    [entry] = (history := site.ledger.history()).releases
    assert (site.deployed, history.active, entry.detail) == ([(name, "7")], None, f"{name} is live")
    assert entry.facts == {"evaluation": site.evaluation.name, "version": "7"}


@pytest.mark.parametrize(
    ("outcome", "why"),
    [
        ({"return_value": False}, "ValueError: it returned False"),
        ({"side_effect": OSError("down")}, "OSError: down"),
        ({"side_effect": SystemExit(0)}, "SystemExit"),
    ],
)
def test_a_hook_that_fails_releases_nothing_and_can_be_tried_again(site, outcome, why):
    ready(site, "1").hook = Mock(**outcome)
    with pytest.raises(InfrastructureError, match=f"The deploy hook failed: {why}"):
        site.step()
    assert live_versions(site) == []
    site.hook = Mock()
    assert site.step().status == "passed"


def after_ab_test(site, version, ending="passed"):
    site.configure(agent=http_agent(version)).reach("ab_test").step()
    site.ledger.append(site.rollout.entry(ending, "ab_test"))
    stages.approve(site.workspace)
    return site


@pytest.mark.parametrize(("ending", "status", "deploys"), [("passed", "failed", 0), ("overridden", "passed", 1)])
def test_a_breach_read_after_the_ab_test_passed_stops_the_release(site, ending, status, deploys):
    breach_in_ab_test(after_ab_test(site, "1", ending))
    assert (site.step().status, len(site.deployed)) == (status, deploys)


def test_each_rollback_goes_back_one_release_until_the_first(site):
    with pytest.raises(ReleaseRefusedError, match="no release to roll back"):
        roll_back(site.workspace, "why")
    names = released(site, "1", "2", "3", "4")
    for number in (3, 2, 1):
        entry, restored = roll_back(site.workspace, "why"), names[number - 1]
        assert (entry.candidate, entry.detail) == (names[number], f"{restored} is live again: why")
        assert (site.deployed[-1], live_versions(site)) == ((restored, str(number)), [*"123"[:number]])
    with pytest.raises(ReleaseRefusedError, match="is the first release"):
        roll_back(site.workspace, "why")


def test_a_rollback_aborts_the_rollout_under_way(site):
    released(site, "1", "2")
    site.configure(agent=http_agent("3")).reach("ab_test").step()
    roll_back(site.workspace, "why")
    assert (site.ledger.history().active, current_split(site.store).share, live_versions(site)) == (None, 0, ["1"])
    assert site.rollout.entries[-1].detail == "a release was rolled back"


def test_a_rollback_whose_hook_fails_is_not_recorded(site):
    released(site, "1", "2")
    site.hook = Mock(return_value=False)
    with pytest.raises(InfrastructureError):
        roll_back(site.workspace, "why")
    assert live_versions(site) == ["1", "2"]


@pytest.mark.parametrize(("broke", "breached", "restored"), [(True, False, "2"), (False, True, "1"), (True, True, "2")])
def test_a_rollback_undoes_a_release_that_broke_half_way_but_not_one_that_never_deployed(
    site, broke, breached, restored
):
    released(site, "1", "2")
    after_ab_test(site, "3")
    if broke:
        break_half_way(site)
    if breached:
        breach_in_ab_test(site)
        assert site.step().status == "failed"
    roll_back(site.workspace, "why")
    assert (site.deployed[-1][1], live_versions(site)[-1]) == (restored, restored)


@pytest.fixture
def endpoints(site, monkeypatch):
    """The version behind each endpoint of a stand-in AgentCore runtime."""
    versions = {"staging": "5", "production": "4"}

    class Runtime:
        def __init__(self, arn):
            assert arn == RUNTIME

        def live_version(self, endpoint, *, settled=True):
            assert settled is (endpoint == "staging"), "an update under way must not stop a release being tried again"
            return versions[endpoint]

        def move(self, endpoint, version, wait_s):
            assert wait_s == 600
            versions[endpoint] = version

    monkeypatch.setattr(releases, "Runtime", Runtime)
    monkeypatch.setattr("eval_pipeline.trials.adapters.agentcore_runtime.Runtime", Runtime)
    agent = {"agentcore": RUNTIME, "endpoint": "staging"}
    site.configure(agent=agent, rollout={"release": {"endpoint": "production"}, "auto_rollback_hours": 24})
    return versions


def incident(opened_at, signals=("task_completion",), batches=(0, 0), examples=()):
    first, last = batches
    return Incident(
        id="i1", opened_at=opened_at, signals=signals, first_batch=first, last_batch=last, examples=examples
    )


def test_an_endpoint_moves_and_even_a_first_release_goes_back_to_what_it_served(site, endpoints):
    site.reach("production_release").step()
    assert (endpoints["production"], site.deployed) == ("5", [])
    assert roll_back_for(site.workspace, incident(site.now + 2 * HOUR))
    assert endpoints["production"] == "4"
    assert site.ledger.history().entries[-1].detail == "version 4 is live again: incident i1"


def test_a_rollback_restores_a_version_that_was_put_live_by_hand(site, endpoints):
    site.reach("production_release").step()
    endpoints |= {"staging": "7", "production": "6"}
    site.reach("production_release").step()
    assert roll_back(site.workspace, "why").detail == "version 6 is live again: why"
    assert endpoints["production"] == "6"


# With no session to date it, an incident is taken to have happened an hour before it opened.
@pytest.mark.parametrize(
    ("versions", "hours", "opened_after_s", "signal", "rolls_back"),
    [
        ("12", 24, HOUR + 1, "task_completion", True),
        ("12", 24, HOUR, "task_completion", False),
        ("12", 24, 25 * HOUR, "task_completion", True),
        ("12", 24, 25 * HOUR + 1, "task_completion", False),
        ("12", 24, 2 * HOUR, "silence", False),
        ("12", 0, 2 * HOUR, "task_completion", False),
        ("1", 24, 2 * HOUR, "task_completion", False),
        ("", 24, 2 * HOUR, "task_completion", False),
    ],
)
def test_a_regression_soon_after_a_release_rolls_it_back(site, versions, hours, opened_after_s, signal, rolls_back):
    released(site.configure(rollout={"auto_rollback_hours": hours}), *versions)
    assert roll_back_for(site.workspace, incident(site.now + opened_after_s, [signal])) is rolls_back
    assert live_versions(site) == [*versions[: 1 if rolls_back else 2]]


def test_a_project_with_no_rollout_has_nothing_to_roll_back(site):
    site.workspace.config = site.workspace.config.model_copy(update={"rollout": None})
    assert not roll_back_for(site.workspace, incident(site.now))


def test_it_rolls_back_by_itself_once_for_each_release(site):
    released(site.configure(rollout={"auto_rollback_hours": 1000}), "1", "2", "3")
    assert [roll_back_for(site.workspace, incident(site.now + 2 * HOUR)) for _ in range(2)] == [True, False]
    released(site, "4")
    assert roll_back_for(site.workspace, incident(site.now + 2 * HOUR))


@pytest.mark.parametrize(
    ("before", "after", "examples", "rolls_back"),
    [
        ("ff", "fpp", [], False),
        ("fpp", "ff", [], True),
        ("f", "ff", ["of-before"], False),
        ("ff", "p", ["of-after"], True),
    ],
)
def test_an_incident_is_dated_by_its_own_sessions(site, before, after, examples, rolls_back):
    released(site.configure(rollout={"auto_rollback_hours": 24}), "1", "2")
    misleading = [score("before" if rolls_back else "after", "live", "f", at=site.now + (-1 if rolls_back else 1))] * 9
    own = [score("before", "live", mark, at=site.now - 1) for mark in before]
    own += [score("after", "live", mark, at=site.now + 1) for mark in after]
    for batch in (misleading, own, misleading):
        site.monitor(batch)
    opened_at = site.now + (0 if rolls_back else 2 * HOUR)
    assert roll_back_for(site.workspace, incident(opened_at, batches=(2, 2), examples=examples)) is rolls_back


def test_a_gate_is_recorded_without_starting_anything(site):
    verdict = site.gate().verdict().model_copy(update={"partial": True, "recorded": True})
    record_gate(site.ledger, verdict)
    [entry] = (history := site.ledger.history()).entries
    assert (entry.event, entry.stage, entry.candidate, history.active) == (
        "evaluated",
        "pass_k_gate",
        verdict.candidate,
        None,
    )
    assert entry.detail == "pass, partial, recorded, attempt 1"
    assert entry.facts == {"evaluation": verdict.evaluation, "digests": dict(verdict.digests)}


def test_a_gate_is_compared_with_the_live_release(site):
    assert site.gate().required_verdict().comparison is None
    released(site, "2", "3", "4")
    live = site.evaluation.name
    assert site.gate().required_verdict().comparison.before == live
