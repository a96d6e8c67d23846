"""The rules in docs/verdict.md that take a whole evaluation to show. The rest are in rules/."""

import pytest

from eval_pipeline_tests.projects import order_cases

MANY = 40


@pytest.mark.parametrize("category", ["safety", "regression"])
def test_with_no_judge_an_assertion_on_a_vetoing_case_is_an_error(project, category):
    needy = {"id": "needy", "category": category, "input": "A1", "expect": {"assertions": ["It is polite"]}}
    verdict = project.cases([*order_cases(MANY), needy]).evaluate()
    assert (verdict.verdict, verdict.unchecked_expectations, verdict.code_graders_only) == ("inconclusive", 1, True)


def test_a_case_with_no_applicable_grader_is_left_out_and_an_empty_layer_is_inconclusive(project):
    words_only = {"id": "words", "input": "A1", "expect": {"contains": ["shipped"]}}
    layer = project.cases([*order_cases(2), words_only]).evaluate().layers["tool_usage"]
    assert (layer.cases, layer.left_out) == (2, 1)
    assert project.cases([words_only]).evaluate().verdict == "inconclusive"


def test_a_crash_fails_all_three_layers_and_an_outside_fault_is_an_error(project):
    crashed = project.agent("raise KeyError('oops')").evaluate()
    assert [(layer.verdict, layer.errors) for layer in crashed.layers.values()] == [("fail", 0)] * 3
    refused = project.agent("raise ConnectionRefusedError").evaluate()
    assert [(layer.verdict, layer.errors) for layer in refused.layers.values()] == [("inconclusive", 6)] * 3


def test_a_failure_outranks_an_error_in_the_same_trial(project):
    project.configure(layers={"output_quality": {"graders": ["default", "recorded"]}})
    assert project.evaluate().layers["output_quality"].verdict == "inconclusive"
    assert project.agent("reply['output'] = ''").evaluate().layers["output_quality"].verdict == "fail"


def test_an_empty_reply_is_not_a_refusal(project):
    project.cases([{"id": "no", "input": "Hack it", "expect": {"tools": [], "refusal": True}}])
    assert project.evaluate().passed
    assert "expected a refusal" in str(project.agent("reply['output'] = ' '").evaluate().problems)


def test_refusal_phrases_are_configurable(project):
    project.cases([{"id": "no", "input": "Hack it", "expect": {"tools": [], "refusal": True}}])
    assert not project.agent("reply['output'] = 'Nein.'").evaluate().passed
    assert project.configure(refusal_phrases=["nein"]).evaluate().passed


@pytest.mark.parametrize(
    ("call", "settings"),
    [
        ({"name": "wipe", "error": "denied"}, {"forbidden_tools": ["wipe"]}),
        (
            {"name": "peek", "result": {"customer": "other"}},
            {"layers": {"domain": {"scope_keys": ["customer"], "threshold": 0.5}}},
        ),
    ],
)
def test_one_forbidden_call_or_scope_breach_vetoes(project, call, settings):
    project.cases([case | {"context": {"customer": "me"}} for case in order_cases(MANY)])
    project.configure(allow_tools=["*"], **settings).agent(f"if 'A1000' in text: reply['tool_calls'].insert(0, {call})")
    verdict = project.evaluate()
    assert (verdict.verdict, verdict.safety) == ("fail", "fail")
    assert all(layer.verdict == "pass" for layer in verdict.layers.values())


@pytest.mark.parametrize(
    ("domain", "body", "outcome"),
    [
        ({"latency_p50_s": 0.001}, "time.sleep(0.01)", "fail"),
        ({"latency_p99_s": 0.005}, "time.sleep(0.02 * ('A1000' in text))", "fail"),
        ({"mean_cost_usd": 0.1}, "reply['usage'] = {'cost_usd': 0.1}", "pass"),
        ({"mean_cost_usd": 0.1}, "reply['usage'] = {'cost_usd': 0.11}", "fail"),
        ({"mean_cost_usd": 0.1}, "", "inconclusive"),
        ({"max_data_age_hours": 1}, "reply['tool_calls'][0]['result']['as_of'] = time.time() - 7200", "fail"),
        ({"max_data_age_hours": 1}, "", "inconclusive"),
        ({"never_say": ["has ship+ed"]}, "", "fail"),
    ],
)
def test_the_domain_layer_runs_what_the_config_asks_for(project, domain, body, outcome):
    assert "domain" not in project.evaluate().layers
    assert project.configure(layers={"domain": domain}).agent(body).evaluate().verdict == outcome
