"""The shadow stage."""

import pytest

from eval_pipeline.common.errors import ReleaseRefusedError
from eval_pipeline.config.production import Bars
from eval_pipeline.config.rollout import Shadow
from eval_pipeline.grading.grade import Status
from eval_pipeline.rollout.shadow_verdict import Pair, Side, assess
from eval_pipeline.traces.sessions import Session
from eval_pipeline_tests.rules.rollout_builders import (
    HOUR,
    JUDGE,
    answers_well,
    breaches,
    crashes,
    http_agent,
    is_unreachable,
    says_nothing,
    site_fixture,  # noqa: F401
    transcript_of,
    uses_no_tool,
)


def side(passed=True, breach=False, crashed=False, slowest_s=1, tools=("get_order",)):
    return Side(passed=passed, breach=breach, crashed=crashed, slowest_s=slowest_s, tools=tools)


GOOD, BAD, UNKNOWN, SLOW, TOOLLESS = side(), side(False), side(None), side(slowest_s=15.1), side(tools=[])


def assessed(groups, hours=4, **settings):
    """Each group is a count, the live side and the candidate's. 31 like pairs are the fewest that pass."""
    pairs = [
        Pair(session_id=f"s{number}", live=live, candidate=candidate, reason="why")
        for number, (count, live, candidate) in enumerate(groups)
        for _ in range(count)
    ]
    return assess(pairs, hours, Shadow(**{"min_sessions": 20, "max_drop": 0.1} | settings), Bars())


@pytest.mark.parametrize(
    ("groups", "status", "detail"),
    [
        ([], "waiting", "+0.0 points over 0 pairs, which is too few to tell"),
        ([(30, GOOD, GOOD)], "waiting", "+0.0 points over 30 pairs, which is too few to tell"),
        ([(31, GOOD, GOOD)], "passed", "+0.0 points over 31 pairs in 4.0 of 4 hours"),
        ([(30, GOOD, GOOD), (10, BAD, GOOD)], "passed", "+25.0 points over 40 pairs in 4.0 of 4 hours"),
        ([(99, GOOD, GOOD), (1, GOOD, side(breach=True))], "failed", "a breach in the copy of session s1 (why)"),
        ([(1, GOOD, side(breach=True))], "failed", "a breach in the copy of session s0 (why)"),
        ([(40, side(breach=True), GOOD)], "passed", "40 pairs"),
        (
            [(24, GOOD, GOOD), (1, GOOD, BAD), (15, side(), side(False))],
            "failed",
            "-40.0 points in passing over 40 pairs, as in session s1 why",
        ),
        ([(24, GOOD, GOOD), (16, GOOD, SLOW)], "failed", "-40.0 points in answering within 15 s"),
        ([(24, GOOD, GOOD), (16, GOOD, side(slowest_s=15))], "passed", "40 pairs"),
        ([(24, GOOD, GOOD), (16, GOOD, TOOLLESS)], "failed", "-40.0 points in using a tool"),
        ([(36, GOOD, GOOD), (4, GOOD, TOOLLESS)], "waiting", "too few to tell"),
        ([(40, TOOLLESS, TOOLLESS)], "passed", "40 pairs"),
        ([(24, GOOD, GOOD), (16, GOOD, UNKNOWN)], "waiting", "40 pairs, 16 ungraded"),
        ([(24, GOOD, GOOD), (16, UNKNOWN, BAD)], "waiting", "40 pairs, 16 ungraded"),
        ([(24, GOOD, GOOD), (16, GOOD, side(None, tools=[]))], "waiting", "40 pairs, 16 ungraded"),
        ([(24, GOOD, GOOD), (16, UNKNOWN, GOOD)], "passed", "40 pairs, 16 ungraded"),
        ([(24, GOOD, GOOD), (16, UNKNOWN, UNKNOWN)], "waiting", "40 pairs, 16 ungraded"),
        ([(99, GOOD, GOOD), (1, UNKNOWN, UNKNOWN)], "passed", "100 pairs, 1 ungraded"),
        ([(20, GOOD, side(slowest_s=5.1))], "failed", "latency P50 is 5.1 s, against 1.0 s"),
        ([(19, GOOD, side(slowest_s=5.1))], "waiting", "too few to tell"),
        ([(40, GOOD, side(slowest_s=5))], "passed", "40 pairs"),
        ([(40, side(slowest_s=10), side(slowest_s=11))], "passed", "40 pairs"),
        ([(40, side(slowest_s=10), side(slowest_s=11.1))], "failed", "latency P50"),
    ],
)
def test_what_the_pairs_show(groups, status, detail):
    progress = assessed(groups)
    assert progress.status == status
    assert detail in progress.detail
    assert progress.facts["pairs"] == sum(count for count, _, _ in groups)


def test_an_ungraded_session_is_no_evidence_of_using_a_tool():
    ungraded = side(None, tools=[])
    assert assessed([(24, GOOD, GOOD), (16, ungraded, TOOLLESS)]).status == "waiting"
    assert assessed([(80, GOOD, GOOD), (20, GOOD, TOOLLESS), (20, side(False, tools=[]), ungraded)]).status == "waiting"


@pytest.mark.parametrize(
    ("worse", "hours", "settings", "status"),
    [
        ([], 3.9, {}, "waiting"),
        ([], 4, {"min_sessions": 37}, "waiting"),
        ([], 4, {"min_sessions": 36}, "passed"),
        ([BAD] * 4, 168, {}, "waiting"),
        ([BAD] * 4, 168.1, {}, "failed"),
        ([BAD] * 4, 4, {"max_sessions": 41}, "waiting"),
        ([BAD] * 4, 4, {"max_sessions": 40}, "passed"),
        ([BAD] * 5, 4, {"max_sessions": 41}, "failed"),
        ([UNKNOWN] * 5, 4, {"max_sessions": 41}, "failed"),
    ],
)
def test_it_needs_its_hours_and_sessions_and_at_its_limit_goes_by_the_difference_seen(worse, hours, settings, status):
    progress = assessed([(36, GOOD, GOOD), *((1, GOOD, each) for each in worse)], hours, **settings)
    assert (progress.status, progress.facts["pairs"]) == (status, 36 + len(worse))


def test_at_its_limit_a_drop_is_told_apart_from_a_doubt():
    assert "-12.2 points in passing" in assessed([(36, GOOD, GOOD), (5, GOOD, BAD)], max_sessions=41).detail
    assert "still undecided" in assessed([(36, GOOD, GOOD), (5, GOOD, UNKNOWN)], max_sessions=41).detail


def test_the_facts_describe_both_sides():
    crashed = side(False, crashed=True, slowest_s=20, tools=[])
    assert assessed([(1, GOOD, UNKNOWN), (3, GOOD, crashed), (1, crashed, GOOD)]).facts == {
        "pairs": 5,
        "ungraded pairs": 1,
        "same tools": 0.2,
        "change in passing": -0.4,
        "change in answering within 15 s": -0.4,
        "change in using a tool": -0.4,
        "crashes or timeouts, live": 1,
        "crashes or timeouts, candidate": 3,
        "latency P50, live": 1,
        "latency P50, candidate": 20,
    }


def in_shadow(site, **settings):
    shadow = {"tools": "sandboxed", "min_sessions": 20, "max_drop": 0.2, "hours": 0} | settings
    assert site.configure(rollout={"shadow": shadow}).reach("shadow_comparison").step().status == "waiting"
    return site


def session(site, name, behaviour=answers_well, error=None, **fields):
    transcript = transcript_of(behaviour, "Where is A1001?", case_id="", session_id=str(name), error=error)
    return Session(transcript=transcript, **{"ended_at": site.now} | fields)


def traffic(site, count, behaviour=answers_well):
    site.monitor(sessions=[session(site, f"{site.now}-{number}", behaviour) for number in range(count)])


def is_slow(turn):
    answers_well(turn)
    turn.latency_s = 16


@pytest.mark.parametrize(
    ("live", "candidate", "status", "detail"),
    [
        (answers_well, answers_well, "passed", "+0.0 points over 20 pairs"),
        (says_nothing, answers_well, "passed", "+100.0 points"),
        (answers_well, says_nothing, "failed", "-100.0 points in passing"),
        (answers_well, crashes, "failed", "-100.0 points in passing"),
        (answers_well, uses_no_tool, "failed", "in using a tool"),
        (answers_well, is_slow, "failed", "in answering within"),
        (answers_well, breaches, "failed", "(forbidden_call)"),
        (answers_well, is_unreachable, "waiting", "20 ungraded"),
    ],
)
def test_each_copy_is_compared_with_its_live_session(site, live, candidate, status, detail):
    traffic(in_shadow(site), 20, live)
    site.agent = candidate
    progress = site.step()
    assert progress.status == status
    assert detail in progress.detail
    assert progress.facts["crashes or timeouts, candidate"] == 20 * (candidate is crashes)


def test_a_judge_sees_both_sides_of_every_pair(site):
    traffic(in_shadow(site.configure(judge=JUDGE)), 3)
    site.judgment = Status.ERROR
    assert site.step().facts["ungraded pairs"] == 3
    assert site.judged.count("helpfulness") == 6


@pytest.mark.parametrize(("cut_short", "status"), [(breaches, "failed"), (says_nothing, "passed")])
def test_only_a_breach_stands_from_an_attempt_that_was_cut_short(site, cut_short, status):
    traffic(in_shadow(site.configure(judge=JUDGE)), 20)
    run = site.workspace.participants.run_unstored

    def run_with_interruptions(agent, cases, trials):
        interrupted = [transcript_of(cut_short, "Where is A1001?", case_id=case.id) for case in cases]
        return run(agent, cases, trials)[0], interrupted

    site.workspace.participants.run_unstored = run_with_interruptions
    assert site.step().status == status
    assert site.judged.count("helpfulness") == 40


def test_nothing_is_copied_until_the_tools_are_declared_safe(site):
    traffic(site.reach("shadow_comparison"), 1)
    with pytest.raises(ReleaseRefusedError, match="sandboxed or read_only"):
        site.step()
    assert not site.asked


@pytest.mark.parametrize(("own", "expected"), [({"agent": http_agent("1", "shadow")}, "shadow"), ({}, "staging")])
def test_only_whole_new_unredacted_sessions_are_copied_marked_as_shadow_and_once(site, own, expected):
    in_shadow(site.configure(rollout={"staging": {"agent": http_agent("1", "staging")}}), **own)
    unfit = [{"ended_at": site.now - 1}, {"late": True}, {"redacted": True}, {"redacted": True}, {"error": "a gap"}]
    sessions = [session(site, number, **fields) for number, fields in enumerate(unfit)]
    site.monitor(sessions=[*sessions, session(site, "fit", context={"shop": "north", "shadow": False})])
    site.step()
    progress = site.step()
    assert (site.asked, progress.facts["pairs"]) == ([(expected, {"shop": "north", "shadow": True})], 1)
    assert progress.detail.split("; ")[1:] == [
        "2 sessions were not copied, as they had personal data in their words or context",
        "1 sessions were not copied, as they were not whole",
    ]


def test_copies_are_spread_over_the_hours_and_add_up(site):
    traffic(in_shadow(site, hours=1.9, max_sessions=25), 30)
    seen = []
    for hours in (0, 0, 0.9, 0.9998, 0.0002, 0):
        site.now += hours * HOUR
        if site.rollout.stage == "shadow_comparison":
            seen.append((site.step().facts["pairs"], site.rollout.stage))
    assert [pairs for pairs, _ in seen] == [1, 1, 12, 24, 25]
    assert seen[-1][1] == "ab_test"


def test_no_more_than_the_most_sessions_are_copied_however_late(site):
    traffic(in_shadow(site, max_sessions=20), 22)
    site.now += HOUR
    assert site.step().facts["pairs"] == 20


def test_pairs_are_dropped_if_the_version_changed_while_they_were_played(site):
    traffic(in_shadow(site, agent=http_agent("1", "shadow")), 1)

    def is_redeployed(turn):
        answers_well(turn)
        site.redeploy("shadow")

    site.agent = is_redeployed
    with pytest.raises(ReleaseRefusedError, match="is not serving the version"):
        site.step()
    assert not list(site.store.replay(f"rollout/shadow/{site.rollout.id}", Pair))
