"""Runs any strands-agents-evals Evaluator that needs no model as a grader."""

from typing import Any

from strands_evals.evaluators import Evaluator
from strands_evals.types import EvaluationData, EvaluationOutput

from eval_pipeline.grading.evaluation_data import to_evaluation_data
from eval_pipeline.grading.grade import Finding, Status, combine
from eval_pipeline.grading.grader import Grader
from eval_pipeline.models.loops import SharedLoop, run_here
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript


def run_evaluator(
    evaluator: Evaluator[Any, Any], data: EvaluationData[Any, Any], loop: SharedLoop | None = None
) -> list[EvaluationOutput]:
    if type(evaluator).evaluate_async is Evaluator.evaluate_async:
        return evaluator.evaluate(data)
    pending = evaluator.evaluate_async(data)
    return loop.submit(pending).result() if loop else run_here(pending)


class EvaluatorGrader(Grader):
    def __init__(self, evaluator: Evaluator[Any, Any]) -> None:
        super().__init__()
        self._evaluator = evaluator

    def grade(self, case: Case, transcript: Transcript) -> Finding:
        # Copies, so that an evaluator cannot change what the next one sees.
        data = to_evaluation_data(case.model_copy(deep=True), transcript.model_copy(deep=True), for_judge=False)
        outputs = run_evaluator(self._evaluator, data)
        if not outputs:
            raise ValueError("the evaluator returned no result")
        return combine(
            [
                Finding(Status.PASS if output.test_pass else Status.FAIL, output.reason or "")
                for output in outputs
                if not (output.not_applicable and output.test_pass)
            ]
        )
