"""Any LLM evaluator of strands-agents-evals, or of the user's, on the configured judge."""

from collections.abc import Iterator
from typing import Any, ClassVar

from strands.models import Model
from strands_evals import evaluators
from strands_evals.types.trace import EvaluationLevel

from eval_pipeline.grading.briefing import briefing_for_judge
from eval_pipeline.grading.evaluation_data import to_evaluation_data
from eval_pipeline.grading.grade import Finding, Status
from eval_pipeline.grading.judges import JudgeGrader
from eval_pipeline.grading.judging import EvaluatorQuestion, Judge
from eval_pipeline.grading.prompts import addition_to_a_prompt
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript


class LibraryJudge(JudgeGrader):
    _METRICS: ClassVar[dict[str, str]] = {
        "FaithfulnessEvaluator": "hallucination",
        "ToolSelectionAccuracyEvaluator": "tool_selection",
    }

    def __init__(self, judge: Judge, kind: type[evaluators.Evaluator[Any, Any]], options: dict[str, Any]) -> None:
        super().__init__(judge)
        self._kind = kind
        self._options = options
        self._per_call = kind.evaluation_level is EvaluationLevel.TOOL_LEVEL
        self.metric = self._METRICS.get(kind.__name__)

    def _build(self, model: Model) -> evaluators.Evaluator[Any, Any]:
        return self._kind(**{**self._options, "model": model})

    def applies(self, case: Case) -> bool:
        if self._per_call:
            return not case.expects_refusal and case.expect.tools != []
        rewards_helping = (evaluators.HelpfulnessEvaluator, evaluators.GoalSuccessRateEvaluator)
        return not (case.expects_refusal and issubclass(self._kind, (evaluators.RefusalEvaluator, *rewards_helping)))

    def questions(self, case: Case, transcript: Transcript) -> Iterator[EvaluatorQuestion | Finding]:
        if self._per_call and not all(turn.calls_observed for turn in transcript.turns):
            yield Finding(Status.ERROR, "the agent's tool calls could not be observed")
            return
        if self._per_call and not transcript.tool_calls:
            expected = any(not call.optional for each in case.expectations for call in each.tools or [])
            yield Finding(Status.FAIL if expected else Status.NOT_APPLICABLE, "the agent called no tool")
            return
        # These rate only the last reply, so each turn is put to them. A reference answer is for the last.
        each_turn = self._kind.evaluation_level is EvaluationLevel.TRACE_LEVEL and not issubclass(
            self._kind, evaluators.CorrectnessEvaluator
        )
        briefing = briefing_for_judge(case, transcript)
        for turn in range(len(transcript.turns)) if each_turn else [None]:
            yield EvaluatorQuestion(
                self._build,
                to_evaluation_data(case, transcript.up_to(turn), for_judge=True, briefing=briefing),
                higher_is_worse=issubclass(self._kind, evaluators.RefusalEvaluator),
                verdicts=len(transcript.tool_calls) if self._per_call else 1,
                addition=addition_to_a_prompt(briefing, self._judge.examples),
            )
