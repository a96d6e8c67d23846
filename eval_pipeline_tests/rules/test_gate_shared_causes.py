"""What the verdict says once for many failures, and a suite that leaves the route open."""

from dataclasses import replace

import pytest

from eval_pipeline.gate.decision import decide
from eval_pipeline.grading.grade import Allowance, Check, Finding, Status
from eval_pipeline.grading.grader_set import Checklist
from eval_pipeline_tests.rules.gate_builders import CHECK, decided, evidence_of

THINK, LOG = Allowance("allow_tools", "think"), Allowance("may_change", "log.*")
STATE = Check("output_quality", "state")


def causes(rows, **settings):
    """Each failed trial of a case needs that case's allowances."""
    evidence = evidence_of([marks for marks, _ in rows], **settings)
    for (case_id, _), grades in evidence.grades.items():
        for name in list(grades.failures):
            grades.findings[name] = Finding(Status.FAIL, allowances=rows[int(case_id)][1])
    evidence = replace(evidence, rules=evidence.rules.model_copy(update={"allow_tools": ["é"]}))
    return [tuple(each.model_dump().values()) for each in decide(evidence).shared_causes]


def test_shared_causes_come_commonest_first_with_the_line_that_allows_each():
    rare = Allowance("allow_tools", "rare")
    assert causes([("ff", (THINK, LOG)), ("fp", (THINK, LOG, rare)), ("fp", (LOG,)), ("ff", ())]) == [
        ("a change to log.* that the case does not name", 4, ["0", "1", "2"], 'may_change: ["log.*"]'),
        ("an extra call to think", 3, ["0", "1"], 'allow_tools: ["é", think]'),
    ]


@pytest.mark.parametrize("rows", [["fp", "fp"], ["fff", "ppp"]])
def test_a_cause_needs_three_trials_in_two_cases(rows):
    assert causes([(each, (THINK,)) for each in rows]) == []


@pytest.mark.parametrize("check", [Check("safety", "x", veto=True), Check("tool_usage", "forbidden_tools")])
def test_nothing_in_a_trial_with_a_breach_is_offered_as_harmless(check):
    assert causes([("ff", (THINK,))] * 2, check=check) == []


@pytest.mark.parametrize(
    ("checks", "quality", "layers"),
    [
        ((STATE,), {}, ["output_quality"]),
        ((STATE, CHECK), {}, ["tool_usage", "output_quality"]),
        ((Check("output_quality", "contains"),), {}, ["tool_usage", "output_quality"]),
        ((Check("safety", "state"),), "off", ["tool_usage"]),
    ],
)
def test_only_a_suite_that_checks_state_and_no_calls_has_no_tool_usage_layer(checks, quality, layers):
    evidence = evidence_of(["p"], layers={"output_quality": quality})
    assert list(decide(replace(evidence, checklists={"0": Checklist("happy_path", checks)})).layers) == layers


def test_a_suite_that_checks_state_passes_with_tool_usage_off():
    assert decided(["p"], check=STATE, layers={"tool_usage": "off", "output_quality": {}}).verdict == "pass"
