"""What may start, be approved, be skipped and go on."""

from unittest.mock import Mock

import pytest

from eval_pipeline.common import people
from eval_pipeline.common.errors import InputError, ReleaseRefusedError
from eval_pipeline.production.splits import current_split
from eval_pipeline.rollout import stages
from eval_pipeline.rollout.ledger import STAGES, Entry
from eval_pipeline_tests.rules.rollout_builders import http_agent, says_nothing, site_fixture  # noqa: F401


def record(site, event, detail="why"):
    site.ledger.append(site.rollout.entry(event, site.rollout.stage, detail))


def test_a_start_records_what_cleared_it_and_leads_to_staging(site):
    evaluation = site.gate()
    entry = stages.start(site.workspace, "agent")
    assert (site.ledger.history().entries, site.rollout.id) == ([entry], 1)
    assert (entry.candidate, entry.detail, site.rollout.stage) == (evaluation.plan.candidate, "", "staging_validation")
    assert entry.facts == {"agent": evaluation.plan.digests.agent, "evaluation": evaluation.name, "excused": []}


def test_a_failed_gate_does_not_start_even_with_an_override(site):
    site.gate(says_nothing)
    with pytest.raises(ReleaseRefusedError, match="has not passed"):
        stages.start(site.workspace, "agent", "trust me")


def test_a_mistyped_hook_is_found_at_the_start(site, monkeypatch):
    def cannot_import(reference, folder):
        raise InputError(f"Cannot import {reference}")

    monkeypatch.setattr(stages, "load_object", cannot_import)
    with pytest.raises(InputError, match="ops:deploy"):
        site.reach("staging_validation")


def test_an_override_needs_a_reason(site):
    site.reach("staging_validation")
    with pytest.raises(InputError, match="needs a reason"):
        stages.start(site.workspace, "agent", " ")
    with pytest.raises(InputError, match="needs a reason"):
        stages.approve(site.workspace, " ")


def test_one_rollout_runs_at_a_time(site):
    with pytest.raises(ReleaseRefusedError, match="is under way"):
        stages.start(site.reach("staging_validation").workspace, "agent", "a reason")


def test_an_override_excuses_the_failures_known_at_the_start_and_no_others(site):
    failed, _ = site.gate(says_nothing), site.gate()
    with pytest.raises(ReleaseRefusedError, match="may be luck"):
        stages.start(site.workspace, "agent")
    entry = stages.start(site.workspace, "agent", "an outage")
    assert (entry.detail, entry.facts["excused"]) == ("override: an outage", [failed.name])
    assert site.step().status == "passed"
    site.gate(says_nothing), site.gate()
    with pytest.raises(ReleaseRefusedError, match="may be luck"):
        site.step()


@pytest.mark.parametrize("setback", ["failed", "rolled back"])
def test_an_agent_that_was_stopped_needs_an_override_under_any_label(site, setback):
    site.reach("staging_validation")
    for detail in ("first", "second", "last"):
        record(site, setback, detail)
    stages.abort(site.workspace, "mending")
    site.gate(label="renamed")
    with pytest.raises(ReleaseRefusedError, match=r"stopped before \(last\)"):
        stages.start(site.workspace, "renamed")
    assert stages.start(site.workspace, "renamed", "it was the network").event == "started"
    stages.abort(site.workspace, "mending")
    assert site.configure(agent=http_agent("2")).reach("staging_validation").rollout.stage == "staging_validation"


def test_an_abort_takes_users_off_the_candidate_and_is_no_setback(site):
    site.reach("ab_test").step()
    entry = stages.abort(site.workspace, "a bug")
    assert (entry.detail, current_split(site.store).share, site.ledger.history().active) == ("a bug", 0, None)
    with pytest.raises(ReleaseRefusedError, match="No rollout is under way"):
        stages.advance(site.workspace, entry.candidate, "ab_test")
    assert stages.start(site.workspace, "agent").event == "started"


@pytest.mark.parametrize("stage", STAGES[1:])
def test_only_the_present_stage_of_the_present_candidate_may_run(site, stage):
    candidate = site.reach(stage).rollout.candidate
    for asked in [("other", stage), *((candidate, other) for other in STAGES if other != stage)]:
        with pytest.raises(ReleaseRefusedError, match="may not enter"):
            stages.advance(site.workspace, *asked)
    assert "began" not in site.events


@pytest.mark.parametrize("stage", STAGES[1:])
def test_a_failed_stage_neither_runs_again_nor_can_be_approved(site, stage):
    record(site.reach(stage, approved=False), "failed")
    with pytest.raises(ReleaseRefusedError, match=f"paused at {stage}: why"):
        site.step()
    with pytest.raises(ReleaseRefusedError, match="not waiting for an approval"):
        stages.approve(site.workspace)


@pytest.mark.parametrize("stage", ["ab_test", "production_release"])
def test_traffic_moves_only_after_an_approval_of_that_very_stage(site, stage):
    site.reach(stage, approved=False)
    for other in {*STAGES} - {stage}:
        site.ledger.append(site.rollout.entry("approved", other))
    progress = site.step()
    assert (progress.status, site.deployed, current_split(site.store).share) == ("waiting", [], 0)
    assert "rollout approve" in progress.detail
    assert stages.approve(site.workspace).detail == ""
    with pytest.raises(ReleaseRefusedError, match="not waiting for an approval"):
        stages.approve(site.workspace)
    site.step()
    assert site.deployed or current_split(site.store).share


def test_an_approval_cannot_be_given_early(site):
    with pytest.raises(ReleaseRefusedError, match="not waiting for an approval"):
        stages.approve(site.reach("shadow_comparison").workspace)


def test_approvals_can_be_turned_off(site):
    site.configure(rollout={"require_approval": False}).reach("production_release", approved=False)
    assert site.step().status == "passed"


def test_an_override_skips_one_stage_but_only_approves_the_release(site):
    site.reach("ab_test").step()
    skipped = stages.approve(site.workspace, "no traffic")
    assert (skipped.event, skipped.stage, skipped.detail) == ("overridden", "ab_test", "no traffic")
    assert current_split(site.store).share == 0
    approved = stages.approve(site.workspace, "go")
    assert (approved.event, approved.detail, site.rollout.stage) == ("approved", "go", "production_release")


@pytest.mark.parametrize("stage", STAGES[1:])
def test_every_stage_checks_the_verdict_for_itself_and_records_its_refusal_once(site, stage):
    site.reach(stage).gate(says_nothing)
    for _ in range(2):
        with pytest.raises(ReleaseRefusedError, match="has not passed") as refused:
            site.step()
    last = site.rollout.entries[-1]
    assert (site.events.count("refused"), last.stage, last.detail) == (1, stage, str(refused.value))
    assert (site.deployed, site.asked) == ([], [])


def test_a_refusal_takes_users_off_the_candidate(site):
    site.reach("ab_test").step()
    site.gate(says_nothing)
    with pytest.raises(ReleaseRefusedError):
        site.step()
    assert current_split(site.store).share == 0


def test_a_stage_begins_once_and_only_its_end_is_recorded(site):
    site.reach("ab_test").step()
    site.step()
    assert site.events[2:] == ["approved", "began"]
    site.now += 10**7
    progress, last = site.step(), site.rollout.entries[-1]
    assert (last.event, last.stage, last.detail, last.facts) == ("failed", "ab_test", progress.detail, progress.facts)


def test_an_abort_that_lands_just_before_a_release_begins_stops_it(site, monkeypatch):
    site.reach("production_release")
    monkeypatch.setattr(stages, "live_version", lambda workspace: stages.abort(workspace, "stop").detail)
    with pytest.raises(ReleaseRefusedError, match="No rollout is under way"):
        site.step()
    assert not site.deployed


def test_a_writer_that_loses_a_race_decides_again_on_the_new_history(site):
    def decide(history):
        if not history.entries:
            site.ledger.append(Entry(event="evaluated", candidate="rival"))
        return Entry(event="evaluated", candidate=f"after-{len(history.entries)}")

    assert site.ledger.append_if(decide).candidate == "after-1"
    assert [entry.candidate for entry in site.ledger.history().entries] == ["rival", "after-1"]


def test_an_entry_is_written_even_by_a_user_with_no_name(monkeypatch):
    monkeypatch.setattr(people.getpass, "getuser", lambda: "ada")
    assert Entry(event="evaluated", candidate="agent").by == "ada"
    for error in (KeyError, OSError):
        monkeypatch.setattr(people.getpass, "getuser", Mock(side_effect=error))
        assert Entry(event="evaluated", candidate="agent").by == "unknown"
