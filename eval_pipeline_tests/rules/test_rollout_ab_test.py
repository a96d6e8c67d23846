"""The A/B test, and the router that splits users for it."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.config.rollout import AbTest
from eval_pipeline.production.splits import Split, current_split, end_split, set_split
from eval_pipeline.rollout import routing
from eval_pipeline.rollout.ab_test import assess
from eval_pipeline_tests.rules.rollout_builders import DAY, HOUR, JUDGE, score, site_fixture  # noqa: F401

# 30 good sessions of 30 show a rate above 0.82, which is within this margin of any live rate.
SETTINGS = {"share": 0.5, "max_drop": 0.2}
GOOD = "p" * 30


def arm(name, by_code, by_judge="", **fields):
    judgments = [*by_judge, *[None] * (len(by_code) - len(by_judge))]
    return [
        score(f"{name}-{n}", name, *marks, **fields) for n, marks in enumerate(zip(by_code, judgments, strict=True))
    ]


def assessed(scores, days=1, has_judge=False, **settings):
    return assess(scores, days, AbTest(**SETTINGS | settings), has_judge)


@pytest.mark.parametrize(
    ("candidate", "live", "days", "status", "detail"),
    [
        (GOOD, GOOD + "f", 1, "passed", "by code, candidate 30 of 30 users served well, live 30 of 31"),
        (GOOD, GOOD, 15, "passed", "by code"),
        ("f" * 30, GOOD, 1, "failed", "harm: by code, candidate 0 of 30"),
        ("e" * 30, GOOD, 1, "waiting", "candidate 0 of 30"),
        ("f" * 30, "e" * 30, 1, "waiting", "live 0 of 30"),
        ("ppppf" * 6, "e" * 30, 1, "waiting", "candidate 24 of 30"),
        ("ppppf" * 6, "f" * 30, 1, "passed", "candidate 24 of 30"),
        ("ppp", "ppp", 14, "waiting", "candidate 3 of 3"),
        ("ppp", "ppp", 14.1, "failed", "undecided after 14 days"),
        (GOOD, "ppp", 1, "failed", "wrong split: 30 of 33 users, not 50%"),
        ("", GOOD, 1, "failed", "wrong split: 0 of 30"),
        ("", "", 1, "waiting", "no session carries user.id and rollout.arm yet"),
    ],
)
def test_what_the_two_arms_show(candidate, live, days, status, detail):
    progress = assessed(arm("candidate", candidate) + arm("live", live), days)
    assert (progress.status, progress.facts) == (status, {"candidate users": len(candidate), "live users": len(live)})
    assert detail in progress.detail


@pytest.mark.parametrize(
    ("by_code", "by_judge", "settings", "status"),
    [
        (GOOD, GOOD, {}, "passed"),
        (GOOD, "", {}, "waiting"),
        (GOOD, "e" * 30, {}, "waiting"),
        (GOOD, "f" * 15, {}, "failed"),
        ("f" * 30, GOOD, {}, "failed"),
        ("e" * 30, GOOD, {}, "waiting"),
        (GOOD, "p" * 15, {}, "waiting"),
        (GOOD, "p" * 15, {"max_judged_drop": 0.35}, "passed"),
    ],
)
def test_judged_sessions_are_tested_apart_and_both_tests_must_pass(by_code, by_judge, settings, status):
    scores = arm("candidate", by_code, by_judge) + arm("live", GOOD, GOOD)
    progress = assessed(scores, has_judge=True, **settings)
    assert progress.status == status
    assert f"by code, candidate {by_code.count('p')} of 30" in progress.detail
    assert f"; by judge, candidate {by_judge.count('p')} of {len(by_judge)} " in progress.detail


def test_only_each_users_first_counted_session_in_an_arm_is_evidence():
    ignored = [score(None, "live"), score("a", None), score("a", "other"), score("a", "candidate", state=None)]
    progress = assessed([*ignored, score("a", "candidate", "f"), *[score("a", "candidate")] * 30])
    assert progress.detail == "by code, candidate 0 of 1 users served well, live 0 of 0"


@pytest.mark.parametrize(
    ("users", "switchers", "status"), [(30, 10, "passed"), (30, 11, "failed"), (120, 12, "passed"), (120, 13, "failed")]
)
def test_too_many_users_on_both_versions_void_the_test(users, switchers, status):
    again = [score(f"live-{number}", "candidate") for number in range(switchers)]
    progress = assessed(arm("candidate", "p" * users) + arm("live", "p" * users) + again)
    assert (progress.status, progress.facts["live users"]) == (status, users)
    assert ("were on both versions" in progress.detail) is (status == "failed")


@pytest.fixture
def testing(site):
    """A test whose split has settled."""
    assert site.configure(rollout={"ab_test": SETTINGS}).reach("ab_test").step().status == "waiting"
    site.began = site.now
    site.now += 120
    return site


def users(at, candidate=GOOD):
    return arm("candidate", candidate, at=at) + arm("live", GOOD, at=at)


@pytest.mark.parametrize(("candidate", "status"), [(GOOD, "passed"), ("f" * 30, "failed")])
def test_the_split_ends_with_the_test(testing, candidate, status):
    scores = users(testing.now, candidate)
    for batch in (scores[:20], scores[20:40], scores[40:]):
        testing.monitor(batch)
    assert current_split(testing.store).share == 0.5
    assert testing.step().status == status
    assert current_split(testing.store).share == 0


@pytest.mark.parametrize(
    ("seconds", "status"), [(119, "waiting"), (120, "passed"), (HOUR, "passed"), (HOUR + 1, "waiting")]
)
def test_only_sessions_from_while_the_split_held_count(testing, seconds, status):
    testing.now += HOUR
    testing.monitor(users(testing.began + seconds))
    assert testing.step().status == status


@pytest.mark.parametrize(
    ("side", "seconds", "metric", "status"),
    [
        ("candidate", 0, "safety", "failed"),
        ("candidate", -1, "safety", "passed"),
        ("live", 0, "safety", "passed"),
        ("candidate", 0, "task_completion", "passed"),
    ],
)
def test_any_breach_by_the_candidate_since_the_test_began_stops_it(testing, side, seconds, metric, status):
    testing.monitor([score(None, side, "f", at=testing.began + seconds, metric=metric, state=None)])
    testing.monitor(users(testing.now))
    progress = testing.step()
    assert (progress.status, "a breach by the candidate" in progress.detail) == (status, status == "failed")


def test_settings_changed_half_way_are_ignored(testing):
    testing.configure(rollout={"ab_test": SETTINGS | {"max_drop": 0.49}}).monitor(users(testing.now, "p" * 15))
    assert testing.step().status == "waiting"


def test_with_a_judge_code_grades_alone_do_not_pass(site):
    site.configure(judge=JUDGE, rollout={"ab_test": SETTINGS}).reach("ab_test").step()
    site.now += 120
    site.monitor(users(site.now))
    assert site.step().status == "waiting"


@pytest.mark.parametrize(("seconds", "status"), [(14 * DAY, "waiting"), (14 * DAY + 1, "failed")])
def test_it_gives_up_after_its_days(testing, seconds, status):
    testing.now = testing.began + seconds
    assert testing.step().status == status


@pytest.mark.parametrize(
    ("monitored_at", "now", "until"),
    [
        (None, 1800, HOUR),
        (None, 1801, 1801 + HOUR),
        (None, HOUR, 2 * HOUR),
        (None, HOUR + 1, HOUR),
        (200, HOUR + 200, 2 * HOUR + 200),
        (200, HOUR + 201, HOUR),
    ],
)
def test_the_split_is_renewed_by_the_hour_only_while_monitoring_runs(testing, monitored_at, now, until):
    if monitored_at:
        testing.now = testing.began + monitored_at
        testing.monitor()
    testing.now = testing.began + now
    progress, split = testing.step(), current_split(testing.store)
    assert (progress.status, split.share, split.until - testing.began) == ("waiting", 0.5, until)
    assert split.salt == f"{testing.rollout.candidate}-{testing.rollout.id}"
    assert ("monitoring has not run" in progress.detail) is (now > until)


@pytest.fixture
def router(site, monkeypatch):
    monkeypatch.setattr(routing, "backend_at", lambda location, **settings: {"store": site.backend}[location])
    monkeypatch.setattr(routing, "time", SimpleNamespace(monotonic=lambda: site.now))
    set_split(site.store, Split(share=1, salt="salt", until=site.now + HOUR))
    return routing.Router("store")


def test_a_user_is_on_the_candidate_if_their_hash_is_within_the_share(site, router):
    share = sorted(unit_hash("salt", str(user)) for user in range(100))[20]
    set_split(site.store, Split(share=share, salt="salt", until=site.now + HOUR))
    expected = ["candidate" if unit_hash("salt", str(user)) < share else "live" for user in range(100)]
    assert [router.arm(user) for user in range(100)] == expected


@pytest.mark.parametrize(("seconds", "side"), [(29, "candidate"), (30, "live")])
def test_a_router_sees_the_end_of_a_split_within_half_a_minute(site, router, seconds, side):
    assert router.arm("user") == "candidate"
    end_split(site.store)
    site.now += seconds
    assert router.arm("user") == side


def test_everyone_is_on_live_once_the_split_lapses(site, router):
    site.now += HOUR
    assert router.arm("user") == "live"


def test_everyone_is_on_live_if_the_store_cannot_be_read(site, router):
    assert router.arm("user") == "candidate"
    site.backend.files = dict.fromkeys(site.backend.files, b"damaged")
    site.now += 30
    assert router.arm("user") == "live"


def test_a_slow_store_holds_up_a_users_request_for_seconds_at_most(monkeypatch):
    monkeypatch.setattr(routing, "backend_at", connect := Mock())
    routing.Router("store")
    connect.assert_called_once_with("store", connect_timeout=1, read_timeout=1, retries={"total_max_attempts": 2})
