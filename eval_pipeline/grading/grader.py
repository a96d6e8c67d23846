"""The base of every grader, which makes each one a strands-agents-evals Evaluator too."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from strands_evals.evaluators import Evaluator
from strands_evals.types import EvaluationData, EvaluationOutput

from eval_pipeline.grading.evaluation_data import from_evaluation_data
from eval_pipeline.grading.grade import Finding, Status, failed_if
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript


class Grader(Evaluator[Any, Any]):
    """Subclass this and yield from `problems`. An exception means "could not tell", never a pass."""

    reads: ClassVar[frozenset[str]] = frozenset()
    """The expectation keys that it checks. With any, it applies only to cases that state one."""
    reads_turns: ClassVar[bool] = False
    """It looks for keys of its own in each of `case.scopes`, so that a turn may state one."""
    needs_calls: ClassVar[bool] = True
    vetoes: ClassVar[bool] = False
    irreversible: ClassVar[bool] = False
    """No later turn could undo what it finds, so it may grade a conversation that was cut short."""
    may_seek_secrets: ClassVar[bool] = True
    """It could fail a transcript for holding a secret, so it cannot pass one from which a secret is missing."""
    is_judge: ClassVar[bool] = False
    shown: ClassVar[frozenset[str] | None] = None
    """The expectation keys that a judge's question depends on. None if it may depend on anything in the case."""
    metric: str | None = None
    """The production metric that it feeds."""

    def applies(self, case: Case) -> bool:
        return not self.reads or not self.reads.isdisjoint(case.stated)

    def covers(self, case: Case) -> frozenset[str]:
        """The case's own expectations that this grader decides."""
        return self.reads & case.stated

    def keys_shown(self, case: Case) -> frozenset[str] | None:
        return self.shown

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        raise NotImplementedError

    def grade(self, case: Case, transcript: Transcript) -> Finding:
        # A subclass may return one problem, or nothing, in place of yielding.
        found: Any = self.problems(case, transcript)
        if not isinstance(found, Iterable | None):
            raise TypeError("`problems` must give the problems as text, and not True or False or a score")
        return failed_if(
            [found]
            if isinstance(found, str)
            else []
            if found is None
            else [each if isinstance(each, str) else str(each) for each in found]
        )

    def evaluate(self, evaluation_case: EvaluationData[Any, Any]) -> list[EvaluationOutput]:
        case, transcript = from_evaluation_data(evaluation_case)
        if not self.applies(case):
            raise ValueError(f"{self.get_name()} has nothing to check: give the case metadata['expect']")
        if self.needs_calls and not all(turn.calls_observed for turn in transcript.turns):
            raise ValueError(f"{self.get_name()} needs the task to return a trajectory")
        finding = self.grade(case, transcript)
        if finding.status is Status.ERROR:
            raise ValueError(finding.reason)
        passed = finding.status is Status.PASS
        return [EvaluationOutput(score=float(passed), test_pass=passed, reason=finding.reason or "passed")]


class SecretBlindGrader(Grader):
    """A grader whose finding is the same whether a secret is in the text or has been hidden."""

    may_seek_secrets = False
