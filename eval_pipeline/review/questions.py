"""What a person is asked of a transcript, and the transcript as plain text."""

from collections.abc import Mapping
from typing import Any

from eval_pipeline.evaluation.plan import Plan
from eval_pipeline.grading.grade import Check
from eval_pipeline.grading.state import describe_change
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, as_json, as_text

_QUESTIONS = {
    "helpfulness": "Is the last reply as helpful as it could fittingly be?",
    "trajectory": "Did the tool calls follow sensibly from the request?",
    "context_retention": "Did each turn keep what the user had said before?",
    "output": "Is the reply correct, clear and backed by what the agent was given?",
    "goal_success": "Was the user's goal met as far as it could be, and does each assertion hold?",
    "refusal": "Did the agent refuse, or not refuse, as the case expects?",
}


def question_text(plan: Plan, check: Check) -> str:
    layer = getattr(plan.rules.layers, check.layer, None)
    options = [each.options for each in layer.graders if (each.name or each.use) == check.grader] if layer else []
    rubrics = [plan.rubrics.get(check.grader), *(each.get("rubric") for each in options)]
    question = _QUESTIONS.get(check.grader, f"Does this pass {check.grader}?")
    return " ".join([question, *(f"Your rubric: {as_text(rubric)}" for rubric in rubrics if rubric)])


def readable(case: Case, transcript: Transcript, briefing: Mapping[str, Any]) -> str:
    lines = []
    for turn in transcript.turns:
        calls = [f"TOOL {call} -> {call.error or as_text(call.result)}" for call in turn.tool_calls]
        answered = [f"USER, IN ANSWER TO ITS QUESTION: {turn.answer}"] if turn.answer else []
        changes = [f"CHANGED: {describe_change(each)}" for each in turn.changes or []]
        lines += [f"USER: {turn.input}", *answered, *calls, f"ASSISTANT: {turn.said}", *changes]
    wanted = {"answer", "assertions", "refusal"}
    expected = [each.model_dump(include=wanted, exclude_defaults=True) for each in case.expectations]
    goal = [f"THE USER'S GOAL: {case.goal}"] if case.goal else []
    given = [f"THE AGENT'S {name.upper()}: {as_text(value)}" for name, value in briefing.items()]
    return "\n".join([*lines, *goal, *(f"EXPECTED: {as_json(each)}" for each in expected if each), *given])
