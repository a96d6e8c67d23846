"""What real providers reject, and what must not be blamed on the agent."""

import asyncio

import pytest

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.prices import price_of
from eval_pipeline_tests.projects import order_cases


@pytest.fixture
def local(model):
    return {"provider": "openai", "model": "local", "base_url": f"{model.url}/v1"}


@pytest.fixture
def claude(model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    return {"provider": "anthropic", "model": "claude-sonnet-4-6", "base_url": model.url}


def test_azures_reasoning_models_get_the_limit_by_its_new_name(project, model, local):
    model.rejects = lambda body: "max_tokens" in body and "Use 'max_completion_tokens' instead."
    assert project.strands_agent(**local).configure(judge=local).evaluate().passed


def test_a_temperature_reaches_anthropic(project, model, claude):
    assert project.configure(judge=claude | {"temperature": 0.2}).evaluate().passed
    assert model.asked[-1].body["temperature"] == 0.2


def test_a_model_that_takes_no_tools_is_found_before_any_trial(project, model, local):
    model.rejects = lambda body: "tools" in body and "Function tools are not supported in /v1/chat/completions"
    verdict = project.strands_agent(**local).evaluate()
    assert verdict.verdict == "inconclusive" and "Nothing was run" in verdict.notes[0] and not model.counts["agent"]


@pytest.mark.parametrize("fault", ["no credit", "no quota", "cut-off"])
def test_the_account_and_our_own_limit_are_not_the_agents_fault(project, model, claude, fault):
    model.fault = lambda asked: fault if asked.role == "agent" else None
    verdict = project.strands_agent(**claude).evaluate()
    assert (verdict.verdict, verdict.failing_cases) == ("inconclusive", [])


def test_waiting_for_a_servers_one_slot_is_not_the_agents_time(project, model, local):
    model.slots, model.latency_s = asyncio.Semaphore(1), 0.25
    project.strands_agent(**local).cases(order_cases(6))
    assert project.configure(agent=project.settings["agent"] | {"timeout_s": 2.5}).evaluate().passed


def test_a_prompt_that_the_server_cut_is_an_error(project, model, local):
    model.tokens_read = lambda asked: 4096 if asked.role == "judge" else 10
    verdict = project.agent("reply['output'] += ' word' * 8000").configure(judge=local).evaluate()
    assert verdict.verdict == "inconclusive" and "OLLAMA_CONTEXT_LENGTH" in verdict.problems[0].reasons[0]


@pytest.mark.parametrize(
    ("settings", "known"),
    [
        ({"model": "us.amazon.nova-pro-v1:0"}, True),
        ({"provider": "openai", "model": "gpt-4o-mini"}, True),
        ({"provider": "openai", "model": "qwen3", "base_url": "http://127.0.0.1:1/v1"}, False),
        ({"model": "made-up"}, False),
    ],
)
def test_a_vendors_own_models_have_a_price(settings, known):
    assert (price_of(ModelConfig(**settings)) is not None) is known


@pytest.mark.parametrize(
    ("fault", "verdict"), [("broken", "inconclusive"), ("unpaid", "inconclusive"), ("bad", "fail")]
)
def test_a_python_agent_is_not_blamed_for_its_providers_fault(project, model, fault, verdict):
    model.fault = lambda asked: fault
    call = "chat.completions.create(model='m', messages=messages)"
    project.agent(f"import openai\nopenai.OpenAI(api_key='-', base_url='{model.url}/v1', max_retries=0).{call}")
    assert project.cases(order_cases(1)).evaluate().verdict == verdict


def test_a_budget_is_refused_where_the_server_counts_no_tokens(project, model, local):
    model.tokens_read = lambda asked: 0
    ran = project.configure(judge=local | {"price": {"input": 1, "output": 1}}, budget_usd=1).cli("gate")
    assert ran.code == 2 and "counts no tokens" in ran.text and not project.agent_calls
