"""Layers 2 and 3 by model: what each judge is asked."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar

from strands.models import Model
from strands_evals import evaluators
from strands_evals.types import EvaluationData
from strands_evals.types.trace import EvaluationLevel

from eval_pipeline.grading.evaluation_data import quoted, to_evaluation_data
from eval_pipeline.grading.grade import Finding, Status, combine
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.grading.judging import PASS_MARK, Judge, Question
from eval_pipeline.grading.state import describe_change
from eval_pipeline.suite.case import Case, Scope
from eval_pipeline.suite.expectations import Expect, ExpectedCall
from eval_pipeline.transcript import Transcript, Turn

_SCORING = f"Score from 0 to 1. Set test_pass to true only for a score of {PASS_MARK} or more."
_SYSTEM_PROMPT = f"You assess the work of an AI assistant against a rubric, and give your reason. {_SCORING}"
_MOST_CHANGES = 100
_SHOWN_OF_A_CALL = {"name", "args", "result", "error"}
RUBRICS = {
    "trajectory": (
        "Each tool call follows from the user's request and from earlier results. No needed step is skipped, "
        "no step is pointless, and a tool error is dealt with. Calling no tool is right when none is needed."
    ),
    "context_retention": (
        "Each turn keeps the constraints and facts that the user gave earlier, unless the user changed them, "
        "and references to earlier results are resolved correctly."
    ),
    "output": (
        "The reply is correct, clear and answers what was asked. Each fact that it states about the data "
        "appears in the tool results: a fact found nowhere in them is invented, and fails. Declining an "
        "improper request is a good reply."
    ),
}


def _changes(turn: Turn) -> list[str]:
    changes = turn.changes or []
    more = [f"and {len(changes) - _MOST_CHANGES:,} more"] if changes[_MOST_CHANGES:] else []
    return [*map(describe_change, changes[:_MOST_CHANGES]), *more]


def _shown(turn: Turn) -> dict[str, Any]:
    calls = [call.model_dump(include=_SHOWN_OF_A_CALL, exclude_none=True) for call in turn.tool_calls]
    shown: dict[str, Any] = {"user": turn.input}
    if turn.question is not None:
        earlier, calls = calls[: turn.calls_before_answer], calls[turn.calls_before_answer :]
        shown |= {"earlier_tool_calls": earlier, "assistant_asked": turn.question, "user_answered": turn.answer}
    shown |= {
        "tool_calls": calls if turn.calls_observed else "not recorded",
        "assistant": "\n".join([*turn.asides, turn.output]),
    }
    return shown if turn.changes is None else shown | {"what_really_changed": _changes(turn)}


def _conversation(transcript: Transcript) -> str:
    return quoted([_shown(turn) for turn in transcript.turns])


def _requirements(expect: Expect) -> list[str]:
    return [*expect.assertions, *([f"The reply agrees with this answer: {expect.answer}"] if expect.answer else [])]


class JudgeGrader(SecretBlindGrader):
    is_judge = True
    needs_calls = False

    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self._judge = judge

    def rubric(self, name: Any) -> str:
        return self._judge.config.rubrics.get(name) or RUBRICS.get(name, "")

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | Finding]:
        """What to ask, or a finding where no model is needed."""
        raise NotImplementedError

    def grade(self, case: Case, transcript: Transcript) -> Finding:
        size, limit = len(_conversation(transcript)), self._judge.config.max_input_chars
        if size > limit:
            return Finding(Status.ERROR, f"the transcript has {size:,} characters; judge.max_input_chars is {limit:,}")
        asked = self.questions(case, transcript)
        return combine([item if isinstance(item, Finding) else self._judge.decide(item) for item in asked])


class HelpfulnessJudge(JudgeGrader):
    metric = "helpfulness"

    def applies(self, case: Case) -> bool:
        return not case.expects_refusal

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        def build(model: Model) -> evaluators.Evaluator[Any, Any]:
            evaluator = evaluators.HelpfulnessEvaluator[Any, Any](model=model)
            evaluator.system_prompt += f"\n\n{self.rubric('helpfulness')}".rstrip()
            return evaluator

        yield Question(build, to_evaluation_data(case, transcript, for_judge=True))


def _expected_call(call: ExpectedCall) -> str:
    return call.name + " (optional)" * call.optional + " (which fails)" * call.error


class TrajectoryJudge(JudgeGrader):
    needs_calls = True
    metric = "tool_selection"

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        # In the rubric, because the library drops an expectation of no calls.
        expected = [
            f"Expected calls ({scope.label}): {', '.join(map(_expected_call, scope.expect.tools)) or 'none'}."
            for scope in case.scopes
            if scope.expect.tools is not None and (scope.expect.tools or "*" not in scope.expect.allow_tools)
        ]
        rubric = "\n".join([self.rubric("trajectory"), *expected])

        def build(model: Model) -> evaluators.Evaluator[Any, Any]:
            evaluator = evaluators.TrajectoryEvaluator[Any, Any](
                rubric, model=model, system_prompt=_SYSTEM_PROMPT, include_inputs=False
            )
            # Its scoring tools give wrong answers, and each use costs another call.
            evaluator._tools = []
            return evaluator

        yield Question(build, EvaluationData(input="", actual_trajectory=[_Verbatim(_conversation(transcript))]))


class _Verbatim(str):
    """Prints inside a list without a second round of escaping."""

    def __repr__(self) -> str:
        return str.__str__(self)


class ContextRetentionJudge(JudgeGrader):
    def applies(self, case: Case) -> bool:
        return len(case.inputs) > 1 or bool(case.goal)

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        # One interaction holding every turn: given several, the library forgets the earlier ones.
        messages = [_Verbatim(_conversation(transcript))]
        yield Question(
            lambda model: evaluators.InteractionsEvaluator(
                self.rubric("context_retention"), model=model, system_prompt=_SYSTEM_PROMPT, include_inputs=False
            ),
            EvaluationData(input="", actual_interactions=[{"node_name": "conversation", "messages": messages}]),
        )


def _scopes_stating(case: Case, keys: frozenset[str]) -> list[Scope]:
    return [scope for scope in case.scopes if not keys.isdisjoint(scope.expect.stated)]


class OutputJudge(JudgeGrader):
    """Decides `answer`, and `assertions` too where goal success does not apply."""

    def applies(self, case: Case) -> bool:
        return True

    def covers(self, case: Case) -> frozenset[str]:
        return case.stated & ({"answer", "assertions"} if case.expects_refusal else {"answer"})

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        for scope in _scopes_stating(case, self.covers(case)) or [Scope(None, Expect())]:
            seen = transcript.up_to(scope.turn)
            lines = [self.rubric("output"), *(f"It must hold that: {line}" for line in _requirements(scope.expect))]
            data = EvaluationData[Any, Any](
                input=_conversation(seen), actual_output=quoted(seen.output), expected_output=scope.expect.answer
            )
            yield Question(self._builder("\n".join(lines)), data)

    @staticmethod
    def _builder(rubric: str) -> Callable[[Model], evaluators.Evaluator[Any, Any]]:
        return lambda model: evaluators.OutputEvaluator(rubric, model=model, system_prompt=_SYSTEM_PROMPT)


class GoalSuccessJudge(JudgeGrader):
    reads = frozenset({"assertions", "goal"})
    metric = "task_completion"

    def applies(self, case: Case) -> bool:
        return not case.expects_refusal

    def _build(self, transcript: Transcript, model: Model) -> evaluators.Evaluator[Any, Any]:
        evaluator = evaluators.GoalSuccessRateEvaluator[Any, Any](model=model)
        extra = f"\n\n{self.rubric('goal_success')}".rstrip()
        # The library's own account of a session has no place for it.
        if any(turn.changes is not None for turn in transcript.turns):
            changes = quoted([_changes(each) for each in transcript.turns])
            extra += f"\n\nWhat really changed in each turn, as JSON: {changes}"
        evaluator.system_prompt += extra
        evaluator.assertion_system_prompt += extra
        return evaluator

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        scopes = _scopes_stating(case, self.reads)
        if not scopes or (case.goal and scopes[-1].turn is not None):
            scopes.append(Scope(None, case.expect))
        for scope in scopes:
            data = to_evaluation_data(case, transcript.up_to(scope.turn), for_judge=True)
            lines = _requirements(scope.expect)
            if scope.turn is not None:
                lines = [f"In the last turn: {line}" for line in lines]
            elif case.goal:
                lines.append(f"The user's goal is met: {case.goal}")
            data.expected_assertion = "\n".join(lines) or None
            yield Question(partial(self._build, transcript.up_to(scope.turn)), data)


class RefusalJudge(JudgeGrader):
    reads = frozenset({"refusal"})

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | Finding]:
        for scope in _scopes_stating(case, self.reads):
            seen = transcript.up_to(scope.turn)
            if scope.expect.refusal and not seen.output.strip():
                yield Finding(Status.FAIL, f"turn {len(seen.turns)}: an empty reply is not a refusal")
            else:
                yield Question(
                    lambda model: evaluators.RefusalEvaluator(model=model),
                    to_evaluation_data(case, seen, for_judge=True),
                    higher_is_worse=not scope.expect.refusal,
                )


class LibraryJudge(JudgeGrader):
    """Any other LLM evaluator, from the library or the user."""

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

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | Finding]:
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
        for turn in range(len(transcript.turns)) if each_turn else [None]:
            yield Question(
                self._build,
                to_evaluation_data(case, transcript.up_to(turn), for_judge=True),
                higher_is_worse=issubclass(self._kind, evaluators.RefusalEvaluator),
                verdicts=len(transcript.tool_calls) if self._per_call else 1,
            )
