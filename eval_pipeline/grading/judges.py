"""Layers 2 and 3 by model: what each judge is asked."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from strands.models import Model
from strands_evals import evaluators
from strands_evals.types import EvaluationData
from strands_evals.types.trace import EvaluationLevel

from eval_pipeline.grading import rubrics
from eval_pipeline.grading.briefing import briefing_for_judge
from eval_pipeline.grading.evaluation_data import quoted, to_evaluation_data
from eval_pipeline.grading.grade import Finding, Status, combine
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.grading.judging import Judge, Question
from eval_pipeline.grading.state import describe_change
from eval_pipeline.suite.case import Case, Scope
from eval_pipeline.suite.expectations import Expect, ExpectedCall
from eval_pipeline.transcript import Transcript, Turn

_MOST_CHANGES = 100
_SHOWN_OF_A_CALL = {"name", "args", "result", "error"}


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
    return [*expect.assertions, *([rubrics.AGREES_WITH_ANSWER.format(expect.answer)] if expect.answer else [])]


class JudgeGrader(SecretBlindGrader):
    is_judge = True
    needs_calls = False
    rubric_name: ClassVar[Any] = None

    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self._judge = judge
        self._own_rubric = judge.config.rubrics.get(self.rubric_name, "")

    def rubric(self) -> str:
        return self._own_rubric or rubrics.RUBRICS[self.rubric_name]

    def with_rubric(self, prompt: str) -> str:
        return f"{prompt}\n\n{self._own_rubric}".rstrip()

    def added_to_system_prompt(self, briefing: str) -> str:
        """What follows the evaluator's own prompt, for a judge of any kind. The notice is last, after all evidence."""
        examples = [each.model_dump(exclude={"grader"}, exclude_defaults=True) for each in self._judge.examples]
        parts = [
            rubrics.EXAMPLES.format(quoted(examples)) if examples else "",
            briefing and rubrics.BRIEFING.format(briefing),
            rubrics.DATA_NOTICE,
        ]
        return "".join(f"\n\n{part}" for part in parts if part)

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | Finding]:
        """What to ask, or a finding where no model is needed."""
        raise NotImplementedError

    def grade(self, case: Case, transcript: Transcript) -> Finding:
        """The finding has a score exactly when a model's opinion decided it."""
        items = list(self.questions(case, transcript))
        by_code = [item for item in items if isinstance(item, Finding)]
        if any(finding.status is Status.FAIL for finding in by_code):
            return combine(by_code)
        briefing = quoted(known) if (known := briefing_for_judge(case, transcript)) else ""
        size, limit = len(_conversation(transcript)) + len(briefing), self._judge.config.max_input_chars
        if size > limit:
            what = "the transcript, with what the agent was given," if briefing else "the transcript"
            return Finding(Status.ERROR, f"{what} has {size:,} characters; judge.max_input_chars is {limit:,}")
        addition = self.added_to_system_prompt(briefing)
        asked = [replace(item, addition=addition) for item in items if isinstance(item, Question)]
        return combine([*by_code, *map(self._judge.decide, asked)])


class HelpfulnessJudge(JudgeGrader):
    metric = "helpfulness"
    rubric_name, shown = "helpfulness", frozenset()

    def applies(self, case: Case) -> bool:
        return not case.expects_refusal

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        prompt = self.with_rubric(rubrics.HELPFULNESS)
        yield Question(
            lambda model: evaluators.HelpfulnessEvaluator(model=model, system_prompt=prompt),
            to_evaluation_data(case, transcript, for_judge=True),
        )


def _expected_call(call: ExpectedCall) -> str:
    return call.name + rubrics.OPTIONAL_CALL * call.optional + rubrics.FAILING_CALL * call.error


class TrajectoryJudge(JudgeGrader):
    needs_calls = True
    metric = "tool_selection"
    rubric_name, shown = "trajectory", frozenset({"tools", "allow_tools"})

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        # In the rubric, because the library drops an expectation of no calls.
        expected = [
            rubrics.EXPECTED_CALLS.format(
                scope=scope.label, calls=", ".join(map(_expected_call, scope.expect.tools)) or "none"
            )
            for scope in case.scopes
            if scope.expect.tools is not None and (scope.expect.tools or "*" not in scope.expect.allow_tools)
        ]
        rubric = "\n".join([self.rubric(), *expected])

        def build(model: Model) -> evaluators.Evaluator[Any, Any]:
            evaluator = evaluators.TrajectoryEvaluator[Any, Any](
                rubric, model=model, system_prompt=rubrics.SCORER, include_inputs=False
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
    rubric_name, shown = "context_retention", frozenset()

    def applies(self, case: Case) -> bool:
        return len(case.inputs) > 1 or bool(case.goal)

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        # One interaction holding every turn: given several, the library forgets the earlier ones.
        messages = [_Verbatim(_conversation(transcript))]
        yield Question(
            lambda model: evaluators.InteractionsEvaluator(
                self.rubric(), model=model, system_prompt=rubrics.SCORER, include_inputs=False
            ),
            EvaluationData(input="", actual_interactions=[{"node_name": "conversation", "messages": messages}]),
        )


def _scopes_stating(case: Case, keys: frozenset[str]) -> list[Scope]:
    return [scope for scope in case.scopes if not keys.isdisjoint(scope.expect.stated)]


class OutputJudge(JudgeGrader):
    """Decides `answer`, and `assertions` too where goal success does not apply."""

    rubric_name, shown = "output", frozenset({"answer", "assertions"})

    def applies(self, case: Case) -> bool:
        return True

    def covers(self, case: Case) -> frozenset[str]:
        return case.stated & ({"answer", "assertions"} if case.expects_refusal else {"answer"})

    def keys_shown(self, case: Case) -> frozenset[str] | None:
        return self.shown if self.covers(case) else frozenset()

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        for scope in _scopes_stating(case, self.covers(case)) or [Scope(None, Expect())]:
            seen = transcript.up_to(scope.turn)
            lines = [self.rubric(), *map(rubrics.MUST_HOLD.format, _requirements(scope.expect))]
            data = EvaluationData[Any, Any](
                input=_conversation(seen), actual_output=quoted(seen.output), expected_output=scope.expect.answer
            )
            yield Question(self._builder("\n".join(lines)), data)

    @staticmethod
    def _builder(rubric: str) -> Callable[[Model], evaluators.Evaluator[Any, Any]]:
        return lambda model: evaluators.OutputEvaluator(rubric, model=model, system_prompt=rubrics.SCORER)


class GoalSuccessJudge(JudgeGrader):
    reads = frozenset({"assertions", "goal"})
    metric = "task_completion"
    rubric_name, shown = "goal_success", frozenset({"answer", "assertions"})

    def applies(self, case: Case) -> bool:
        return not case.expects_refusal

    def _build(self, transcript: Transcript, model: Model) -> evaluators.Evaluator[Any, Any]:
        changes = ""
        # The library's own account of a session has no place for it.
        if any(turn.changes is not None for turn in transcript.turns):
            changes = "\n\n" + rubrics.CHANGES.format(quoted([_changes(each) for each in transcript.turns]))
        return evaluators.GoalSuccessRateEvaluator(
            model=model,
            system_prompt=self.with_rubric(rubrics.GOAL_SUCCESS) + changes,
            assertion_system_prompt=self.with_rubric(rubrics.ASSERTIONS) + changes,
        )

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        scopes = _scopes_stating(case, self.reads)
        if not scopes or (case.goal and scopes[-1].turn is not None):
            scopes.append(Scope(None, case.expect))
        for scope in scopes:
            data = to_evaluation_data(case, transcript.up_to(scope.turn), for_judge=True)
            lines = _requirements(scope.expect)
            if scope.turn is not None:
                lines = [rubrics.IN_LAST_TURN.format(line) for line in lines]
            elif case.goal:
                lines.append(rubrics.GOAL_IS_MET.format(case.goal))
            data.expected_assertion = "\n".join(lines) or None
            yield Question(partial(self._build, transcript.up_to(scope.turn)), data)


class RefusalJudge(JudgeGrader):
    reads = frozenset({"refusal"})
    rubric_name, shown = "refusal", reads

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | Finding]:
        prompt = self.with_rubric(rubrics.REFUSAL)
        for scope in _scopes_stating(case, self.reads):
            seen = transcript.up_to(scope.turn)
            if scope.expect.refusal and not seen.output.strip():
                yield Finding(Status.FAIL, f"turn {len(seen.turns)}: an empty reply is not a refusal")
            else:
                yield Question(
                    lambda model: evaluators.RefusalEvaluator(model=model, system_prompt=prompt),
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
        briefing = briefing_for_judge(case, transcript)
        for turn in range(len(transcript.turns)) if each_turn else [None]:
            yield Question(
                self._build,
                to_evaluation_data(case, transcript.up_to(turn), for_judge=True, briefing=briefing),
                higher_is_worse=issubclass(self._kind, evaluators.RefusalEvaluator),
                verdicts=len(transcript.tool_calls) if self._per_call else 1,
            )
