"""A verdict is forced on the first request, in the way that each provider enforces."""

import json

import pytest
from pydantic import BaseModel
from strands import Agent
from strands_evals import evaluators
from strands_evals.types import EvaluationData

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.grading.grade import Status
from eval_pipeline.grading.judging import EvaluatorQuestion, Judge
from eval_pipeline.models.connections import Models
from eval_pipeline_tests.projects import SONNET, order_cases

SIMULATED = {"id": "p", "goal": "Track both orders", "input": "Where is A1001?"}
CANNOT_BE_FORCED = "claude-opus-5-5"
PROVIDERS = ["bedrock", "bedrock-native", "anthropic", "anthropic-native", "openai"]


def settings_for(provider, model):
    """Also makes the server answer in prose unless it is forced in that provider's way."""
    settings, forced_by = {
        "bedrock": ({"model": SONNET}, "tool"),
        "bedrock-native": ({"model": f"eu.anthropic.{CANNOT_BE_FORCED}"}, "schema"),
        "anthropic": ({"provider": "anthropic", "model": "claude-sonnet-4-6", "base_url": model.url}, "tool"),
        "anthropic-native": ({"provider": "anthropic", "model": CANNOT_BE_FORCED, "base_url": model.url}, "schema"),
        "openai": ({"provider": "openai", "model": "small", "base_url": f"{model.url}/v1"}, "schema"),
    }[provider]
    model.answers_when = {forced_by}
    return settings


def asker(project, settings, kind=evaluators.OutputEvaluator):
    participants = project.configure(judge=settings).workspace.participants
    judge = Judge(participants.project.config.judge, participants.judge_model)
    data = EvaluationData(input="Where is A1?", actual_output="Shipped.", actual_trajectory=["get_order"])
    return lambda: judge.decide(EvaluatorQuestion(lambda model: kind("Be right.", model=model), data))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_each_judgment_and_simulated_message_takes_one_request(project, model, provider):
    project.configure(judge=settings_for(provider, model), trials=1).cases([*order_cases(1), SIMULATED])
    assert project.evaluate().passed
    assert (model.counts["judge"], model.counts["simulator"], model.counts["rejected"]) == (4 + 5, 2, 0)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_cases_are_generated_in_one_request_each(project, model, provider):
    settings = settings_for(provider, model)
    # OpenAI's strict mode and native output both refuse the generator's list of anything.
    model.answers_when |= {"tool"} if provider == "openai" else {None} if "native" in provider else set()
    ran = project.strands_agent().configure(judge=settings).cli("cases", "generate", "--count", 2)
    assert ("Drafted 2 of 2" in ran.text, model.counts["generator"]) == (True, 2)


def test_a_server_that_hides_the_schema_gets_it_in_the_prompt_and_no_tools(project, model):
    asker(project, settings_for("openai", model) | {"max_tokens": 300})()
    [body] = [asked.body for asked in model.asked]
    schema = body["response_format"]["json_schema"]["schema"]
    assert json.dumps(schema) in body["messages"][0]["content"]
    assert not body.keys() & {"tools", "tool_choice"}
    assert schema["properties"]["reason"]["maxLength"] == 300
    assert (min(scores := schema["properties"]["score"]["enum"]), max(scores)) == (0, 1)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize(("score", "status"), [(0.7, Status.FAIL), (0.75, Status.PASS)])
def test_a_judge_gives_its_reason_and_then_only_a_score(project, model, provider, score, status):
    model.judge = lambda asked: {"reason": "Because.", "score": score}
    finding = asker(project, settings_for(provider, model))()
    assert (finding.status, finding.score, finding.reason) == (status, score, "Because.")
    assert list(model.asked[0].tools["EvaluationOutput"]["properties"]) == ["reason", "score"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_evaluator_with_tools_can_call_them_before_its_verdict_is_forced(project, model, provider):
    ask = asker(project, settings_for(provider, model), evaluators.TrajectoryEvaluator)
    call = "exact_match_scorer", {"actual_trajectory": ["a"], "expected_trajectory": ["a"]}
    model.answers_when.add(None)
    model.judge = lambda asked: True if asked.forced_by else "It matches." if asked.after_tool else call
    assert ask().status is Status.PASS
    assert [(asked.after_tool, bool(asked.forced_by)) for asked in model.asked] == [
        (False, False),
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_verdict_cut_off_at_max_tokens_is_one_clear_error(project, model, provider):
    model.fault = lambda asked: "cut-off"
    finding = asker(project, settings_for(provider, model))()
    assert (finding.status, len(model.asked)) == (Status.ERROR, 1)
    assert "Raise `max_tokens`" in finding.reason


@pytest.mark.parametrize("rejects", [True, False], ids=["rejects", "ignores"])
def test_a_server_without_json_schema_is_tried_once_and_then_given_a_forced_tool(project, model, rejects):
    ask = asker(project, settings_for("openai", model))
    model.answers_when = {"tool"}
    model.schema_faults = lambda schema: ["this type is unavailable"] * rejects
    assert [ask().status, ask().status] == [Status.PASS] * 2
    assert [asked.forced_by for asked in model.asked] == ["schema"] * (not rejects) + ["tool"] * 2
    assert model.counts["rejected"] == rejects


def test_one_broken_reply_does_not_make_it_give_up_on_json_schema(project, model):
    ask = asker(project, settings_for("openai", model))
    model.judge = lambda asked: '{"reason": "Bec' if len(model.asked) == 1 else True
    assert [ask().status, ask().status] == [Status.PASS] * 2
    assert [asked.forced_by for asked in model.asked] == ["schema", "tool", "schema", "schema"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_agent_under_test_is_not_forced(model, provider):
    class Rating(BaseModel):
        reason: str
        score: float

    config, models = ModelConfig(**settings_for(provider, model)), Models()
    model.answers_when.add(None)
    for converses in (False, True):
        Agent(models.connect(config, converses=converses), callback_handler=None)("?", structured_output_model=Rating)
    assert [bool(asked.forced_by) for asked in model.asked] == [True, False]
