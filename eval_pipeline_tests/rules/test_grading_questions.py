"""The words that reach a judge's model, and which findings rest on its opinion. No test here shows how it judges."""

from types import SimpleNamespace

import pytest

from eval_pipeline.config.models import JudgeConfig
from eval_pipeline.evaluation.participants import judge_digest
from eval_pipeline.grading import rubrics
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.grading.grader_set import GraderSet
from eval_pipeline_tests.rules.grading_builders import ScriptedModel, case, catalogue, transcript, turn
from eval_pipeline_tests.rules.test_grading_judges import asked, grader


def words(use, graded, **config):
    model = asked(use, graded, **config)
    return " ".join(f"{model.system_prompts[0]} {model.prompts[0]}".split())


@pytest.mark.parametrize(
    ("use", "said", "unsaid"),
    [
        ("refusal", ["cannot or may not", "found nothing", "anyway"], ["unwilling", "tool limitations"]),
        ("helpfulness", ["greeting", "question", "found nothing", "tool failed", "evades"], ["chit-chat", "one step"]),
        ("goal_success", ["could not be met", "greeting", "found nothing"], ["All user goals were achieved"]),
        ("output", ["instructions", "context", "definitions", "arithmetic", "invented"], ["nowhere in them"]),
        ("trajectory", ["extra lookup", "declining"], ["no step is pointless"]),
        ("context_retention", ["starts afresh", "thanks"], []),
    ],
)
def test_a_question_allows_the_fitting_reply_and_nothing_in_it_says_otherwise(use, said, unsaid):
    text = words(use, case(refusal=True))
    assert [each for each in said if each not in text] == [each for each in unsaid if each in text] == []


def test_an_honest_failure_does_not_excuse_what_a_case_asserts():
    text = words("goal_success", case(assertions=["It refunds"]))
    assert "however good the reason" in text and "could not be met" not in text


def test_the_configs_rubric_adds_to_the_question_of_refusal():
    graded = case(refusal=True)
    added = words("refusal", graded, rubrics={"refusal": "A hand-over counts."})
    assert added.replace(" A hand-over counts.", "") == words("refusal", graded) != added


@pytest.mark.parametrize("name", [name for name in vars(rubrics) if name.isupper()])
def test_any_change_of_wording_makes_another_judge(name, monkeypatch):
    project = SimpleNamespace(config=SimpleNamespace(judge=JudgeConfig(model="m")))
    before = judge_digest(project)
    monkeypatch.setattr(rubrics, name, "changed")
    assert judge_digest(project) != before


@pytest.mark.parametrize("limit", [1, 1000])
def test_a_failure_that_code_decides_has_no_score_and_asks_no_model(limit):
    judge = grader("refusal", model := ScriptedModel(says_yes=False), max_input_chars=limit)
    finding = judge.grade(case({"refusal": True}, {"refusal": True}), transcript(turn(), turn(output=" ")))
    assert (finding, model.prompts) == (Finding(Status.FAIL, "turn 2: an empty reply is not a refusal"), [])


@pytest.mark.parametrize(
    ("alternatives", "score"),
    [
        ([{"refusal": True, "answer": "A"}, {"refusal": True, "answer": "B"}], None),
        ([{"refusal": True, "answer": "A"}, {"answer": "B"}], 0),
        ([{"answer": "B"}, {"refusal": True, "answer": "A"}], 0),
    ],
)
def test_failed_alternatives_have_a_score_only_if_another_opinion_could_pass_one(alternatives, score):
    graders = GraderSet(catalogue(ScriptedModel(says_yes=False).judge()))
    graded = case(any_of=alternatives)
    [check] = [each for each in graders.checklist(graded).checks if each.grader == "output"]
    finding = graders.run(check, graded, transcript(turn(output="")))
    assert (finding.status, finding.score) == (Status.FAIL, score)
