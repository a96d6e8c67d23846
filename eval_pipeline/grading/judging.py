"""Asks a model for a verdict that can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from pydantic import BaseModel
from strands.models import Model
from strands.types.content import Messages
from strands_evals.evaluators import Evaluator
from strands_evals.types import EvaluationData, EvaluationOutput

from eval_pipeline.common.errors import InfrastructureError, describe, shorten
from eval_pipeline.config.models import JudgeConfig
from eval_pipeline.grading.evaluators import run_evaluator
from eval_pipeline.grading.examples import Example
from eval_pipeline.grading.grade import Finding, Status, combine
from eval_pipeline.grading.judgment import PASS_MARK, RefusalRating
from eval_pipeline.grading.prompts import Prompt
from eval_pipeline.models.faults import causes
from eval_pipeline.models.loops import SharedLoop, run_here
from eval_pipeline.models.managed import CallLimitError
from eval_pipeline.models.meter import current_meter

_ATTEMPTS = 3
_CALLS_PER_ATTEMPT = 3


# One loop for all judges: hundreds of loops would spend their time handing the GIL around.
_judges_loop = cache(SharedLoop)


def _read(output: EvaluationOutput, higher_is_worse: bool) -> Finding:
    if not 0 <= output.score <= 1:
        raise ValueError(f"the score {output.score} is outside 0 to 1")
    if output.not_applicable:
        raise ValueError("the judge declined to give a verdict")
    if (output.test_pass and output.score < 0.5) or (not output.test_pass and output.score >= PASS_MARK):
        raise ValueError(f"the score {output.score} contradicts test_pass={output.test_pass}")
    score = 1 - output.score if higher_is_worse else output.score
    label = getattr(output.label, "value", output.label)
    reason = shorten(": ".join(filter(None, [label, output.reason])), 1500)
    return Finding(Status.PASS if score >= PASS_MARK else Status.FAIL, reason, score)


@dataclass(frozen=True)
class Question:
    """One request, with no agent loop around it."""

    prompt: Prompt
    is_refusal: bool | None = None
    """Where the question is whether the reply is a refusal, the answer that passes."""

    async def _answer[T: BaseModel](self, model: Model, kind: type[T]) -> T:
        messages: Messages = [{"role": "user", "content": self.prompt.content}]
        events: list[Any] = [event async for event in model.structured_output(kind, messages, self.prompt.system)]
        return cast(T, events[-1]["output"])

    def put_to(self, model: Model) -> Finding:
        if self.is_refusal is None:
            return _read(run_here(self._answer(model, EvaluationOutput), may_block=True), higher_is_worse=False)
        rating = run_here(self._answer(model, RefusalRating), may_block=True)
        refused = rating.score == "Yes"
        output = EvaluationOutput(score=refused, test_pass=refused, reason=rating.reasoning, label=rating.score)
        return _read(output, higher_is_worse=not self.is_refusal)


@dataclass(frozen=True)
class EvaluatorQuestion:
    build: Callable[[Model], Evaluator[Any, Any]]
    data: EvaluationData[Any, Any]
    higher_is_worse: bool = False
    verdicts: int = 1
    """How many the evaluator asks for in one go."""
    addition: str = ""
    """Put at the end of the evaluator's system prompt."""

    def put_to(self, model: Model) -> Finding:
        # Left alone, Strands asks a judge that keeps giving an invalid label for ever.
        meter, evaluator = current_meter(), self.build(model)
        meter.max_calls = len(meter.calls) + _CALLS_PER_ATTEMPT * self.verdicts
        for name in ("system_prompt", "assertion_system_prompt", "reference_system_prompt"):
            if isinstance(getattr(evaluator, name, None), str):
                setattr(evaluator, name, getattr(evaluator, name) + self.addition)
        try:
            outputs = run_evaluator(evaluator, self.data, _judges_loop())
        finally:
            meter.max_calls = None
        if not outputs:
            raise ValueError("the evaluator returned no result")
        return combine([_read(output, self.higher_is_worse) for output in outputs])


@dataclass(frozen=True)
class Judge:
    config: JudgeConfig
    connect: Callable[[], Model]
    """Called on first use, so that planning a run needs no credentials."""
    examples: tuple[Example, ...] = ()

    def for_grader(self, name: str) -> Judge:
        return replace(self, examples=tuple(each for each in self.examples if each.grader == name))

    def identity(self, rubric: Any) -> list[Any]:
        """The settings that could change its answers, with one of the user's rubrics or, given None, with any."""
        rubrics = self.config.rubrics
        own = {"rubrics": rubrics.get(rubric) if rubric else rubrics}
        return [self.config.identity() | own, self.examples]

    def decide(self, question: Question | EvaluatorQuestion) -> Finding:
        problem = ""
        for _ in range(_ATTEMPTS):
            try:
                return question.put_to(self.connect())
            except Exception as error:
                ours = next((cause for cause in causes(error) if isinstance(cause, InfrastructureError)), None)
                if ours and not isinstance(ours, CallLimitError):
                    return Finding(Status.ERROR, f"the judge could not be asked: {ours}")
                problem = describe(ours or error)
        return Finding(Status.ERROR, f"the judge gave no valid verdict in {_ATTEMPTS} attempts: {problem}")
