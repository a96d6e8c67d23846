"""Layers 2 and 3 by model: what each judge is asked."""

from collections.abc import Iterator
from typing import Any, ClassVar

from eval_pipeline.grading import rubrics
from eval_pipeline.grading.briefing import briefing_for_judge
from eval_pipeline.grading.conversation import conversation
from eval_pipeline.grading.evaluation_data import quoted
from eval_pipeline.grading.grade import Finding, Status, combine
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.grading.judging import EvaluatorQuestion, Judge, Question
from eval_pipeline.grading.prompts import lay_out
from eval_pipeline.suite.case import Case, Scope
from eval_pipeline.suite.expectations import Expect, ExpectedCall
from eval_pipeline.transcript import Transcript


def _requirements(expect: Expect) -> list[str]:
    return [*expect.assertions, *([rubrics.AGREES_WITH_ANSWER.format(expect.answer)] if expect.answer else [])]


def _scopes_stating(case: Case, keys: frozenset[str]) -> list[Scope]:
    return [scope for scope in case.scopes if not keys.isdisjoint(scope.expect.stated)]


class JudgeGrader(SecretBlindGrader):
    is_judge = True
    needs_calls = False
    rubric_name: ClassVar[Any] = None

    def __init__(self, judge: Judge) -> None:
        super().__init__()
        self._judge = judge
        self._own_rubric = judge.config.rubrics.get(self.rubric_name, "")

    def rubric(self, *additions: str) -> str:
        return rubrics.RUBRIC.format("\n".join([self._own_rubric or rubrics.RUBRICS[self.rubric_name], *additions]))

    def with_rubric(self, standard: str) -> str:
        return f"{standard}\n\n{self._own_rubric}".rstrip()

    def question(
        self,
        case: Case,
        transcript: Transcript,
        standard: str = "",
        particulars: str = "",
        turn: int | None = None,
        is_refusal: bool | None = None,
    ) -> Question:
        """Of the conversation up to `turn`. With `is_refusal`, the judge says yes or no, and that answer passes."""
        seen = transcript.up_to(turn)
        shared = len(seen.turns) == len(transcript.turns) and is_refusal is None
        briefing = briefing_for_judge(case, transcript)
        return Question(
            lay_out(briefing, conversation(seen), standard, particulars, self._judge.examples, shared), is_refusal
        )

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | EvaluatorQuestion | Finding]:
        """What to ask, or a finding where no model is needed."""
        raise NotImplementedError

    def grade(self, case: Case, transcript: Transcript) -> Finding:
        """The finding has a score exactly when a model's opinion decided it."""
        items = list(self.questions(case, transcript))
        by_code = [item for item in items if isinstance(item, Finding)]
        if any(finding.status is Status.FAIL for finding in by_code):
            return combine(by_code)
        briefing = quoted(known) if (known := briefing_for_judge(case, transcript)) else ""
        size, limit = len(conversation(transcript)) + len(briefing), self._judge.config.max_input_chars
        if size > limit:
            what = "the transcript, with what the agent was given," if briefing else "the transcript"
            return Finding(Status.ERROR, f"{what} has {size:,} characters; judge.max_input_chars is {limit:,}")
        return combine([*by_code, *(self._judge.decide(item) for item in items if not isinstance(item, Finding))])


class HelpfulnessJudge(JudgeGrader):
    metric = "helpfulness"
    rubric_name, shown = "helpfulness", frozenset()

    def applies(self, case: Case) -> bool:
        return not case.expects_refusal

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        yield self.question(case, transcript, self.with_rubric(rubrics.HELPFULNESS))


def _expected_call(call: ExpectedCall) -> str:
    return call.name + rubrics.OPTIONAL_CALL * call.optional + rubrics.FAILING_CALL * call.error


class TrajectoryJudge(JudgeGrader):
    needs_calls = True
    metric = "tool_selection"
    rubric_name, shown = "trajectory", frozenset({"tools", "allow_tools"})

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        expected = [
            rubrics.EXPECTED_CALLS.format(
                scope=scope.label, calls=", ".join(map(_expected_call, scope.expect.tools)) or "none"
            )
            for scope in case.scopes
            if scope.expect.tools is not None and (scope.expect.tools or "*" not in scope.expect.allow_tools)
        ]
        yield self.question(case, transcript, particulars=self.rubric(*expected))


class ContextRetentionJudge(JudgeGrader):
    rubric_name, shown = "context_retention", frozenset()

    def applies(self, case: Case) -> bool:
        return len(case.inputs) > 1 or bool(case.goal)

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        yield self.question(case, transcript, particulars=self.rubric())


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
            rubric = self.rubric(*map(rubrics.MUST_HOLD.format, _requirements(scope.expect)))
            yield self.question(case, transcript, particulars=rubric, turn=scope.turn)


class GoalSuccessJudge(JudgeGrader):
    reads = frozenset({"assertions", "goal"})
    metric = "task_completion"
    rubric_name, shown = "goal_success", frozenset({"answer", "assertions"})

    def applies(self, case: Case) -> bool:
        return not case.expects_refusal

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question]:
        scopes = _scopes_stating(case, self.reads)
        if not scopes or (case.goal and scopes[-1].turn is not None):
            scopes.append(Scope(None, case.expect))
        for scope in scopes:
            lines = _requirements(scope.expect)
            if scope.turn is not None:
                lines = [rubrics.IN_LAST_TURN.format(line) for line in lines]
            elif case.goal:
                lines.append(rubrics.GOAL_IS_MET.format(case.goal))
            standard = self.with_rubric(rubrics.ASSERTIONS if lines else rubrics.GOAL_SUCCESS)
            particulars = rubrics.REQUIREMENTS.format("\n".join(lines)) if lines else ""
            yield self.question(case, transcript, standard, particulars, scope.turn)


class RefusalJudge(JudgeGrader):
    reads = frozenset({"refusal"})
    rubric_name, shown = "refusal", reads

    def questions(self, case: Case, transcript: Transcript) -> Iterator[Question | Finding]:
        for scope in _scopes_stating(case, self.reads):
            seen = transcript.up_to(scope.turn)
            if scope.expect.refusal and not seen.output.strip():
                yield Finding(Status.FAIL, f"turn {len(seen.turns)}: an empty reply is not a refusal")
            else:
                standard = self.with_rubric(rubrics.REFUSAL)
                yield self.question(case, transcript, standard, turn=scope.turn, is_refusal=bool(scope.expect.refusal))
