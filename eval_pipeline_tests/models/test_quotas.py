"""Quotas by the minute, on a simulated clock, and what the prompt cache saves."""

import pytest

from benchmarks.simulated_quotas import AtRandom, simulate
from eval_pipeline_tests.projects import SONNET, STRANDS_AGENT, order_cases
from eval_pipeline_tests.servers.quotas import Bucket, SlidingMinute


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    ("limit", "requests", "throttled"),
    [
        ({"requests": 50}, 200, 0.2),
        ({"requests": 50}, 3000, 0.05),
        ({"tokens": 200_000}, 180, 0.2),
        ({"tokens": 200_000}, 3000, 0.05),
    ],
)
def test_a_quota_by_the_minute_is_used_in_full_and_seldom_met(limit, requests, throttled, named):
    run = simulate(SlidingMinute(**limit), requests, named=named, seed=11)
    assert run.against_the_floor < 1.1 and run.throttled < throttled


def test_no_call_is_given_up_under_a_tiny_quota():
    assert simulate(SlidingMinute(tokens=30_000), 256, seed=11).most_tries < 20


def test_a_limit_on_the_rate_is_followed_and_refusals_at_random_stall_nothing():
    assert simulate(Bucket(50), 4500, seed=11).against_the_floor < 1.15
    assert simulate(AtRandom(0.1), 1000, seed=11).against_the_floor < 2


@pytest.mark.parametrize(("words", "shared"), [(10, False), (3000, True)])
def test_the_judges_of_a_long_transcript_pay_for_it_once(project, model, words, shared):
    model.counts_tokens = True
    project.configure(judge={"model": SONNET}, trials=1).agent(
        f"reply['tool_calls'][0]['result']['x'] = 'word ' * {words}"
    )
    assert project.evaluate().passed
    usages = [asked.usage for asked in model.asked if asked.role == "judge"]
    counts = [sum(usage[f"cache{kind}InputTokens"] > 3000 for usage in usages) for kind in ("Write", "Read")]
    assert (len(usages), counts) == (12, [3, 9] if shared else [0, 0])


def limit(asked):
    return asked.body["inferenceConfig"]["maxTokens"]


def test_a_model_that_reserves_its_whole_output_does_so_only_for_a_long_reply(project, model):
    own = STRANDS_AGENT.replace("model=model", f"model=BedrockModel(model_id={SONNET!r})")
    project.write("agent.py", f"from strands.models import BedrockModel{own}")
    said = project.configure(agent={"strands": "agent:build"}).cases(order_cases(2)).cli("gate").text
    assert "Set `max_tokens` on its BedrockModel" in said and "by the size of the cases" in said
    model.asked.clear()
    model.fault = lambda asked: "cut-off" if asked.after_tool and limit(asked) < 5000 else None
    assert "at 1,000 tokens in, as last time" in (ran := project.cli("gate")).text and ran.code == 0
    limits = [limit(asked) for asked in model.asked if asked.role == "agent"]
    assert (limits.count(4096), sum(each > 60_000 for each in limits)) == (8, 4)
