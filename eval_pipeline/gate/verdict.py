"""The verdict, as stored and as written by --json."""

from typing import Literal

from pydantic import BaseModel

from eval_pipeline.gate.comparison import Comparison
from eval_pipeline.gate.scorecard import Scorecard
from eval_pipeline.gate.statistics import Interval
from eval_pipeline.models.usage import Usage
from eval_pipeline.storage.store import Record
from eval_pipeline.transcript import TrialKey

Outcome = Literal["pass", "fail", "inconclusive"]
Standing = Literal["clear", "needs review", "hangs on errors", "failed by judges", "failed"]
CalibrationStatus = Literal[
    "calibrated", "partly calibrated", "failed", "never calibrated", "changed since calibration"
]
EXIT_CODES: dict[Outcome, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


def bounded(passes_at_best: bool, passes_at_worst: bool) -> Outcome:
    """Decide with every error as a pass and with every error as a failure."""
    if passes_at_best != passes_at_worst:
        return "inconclusive"
    return "pass" if passes_at_best else "fail"


def strictest(outcomes: list[Outcome]) -> Outcome:
    return "fail" if "fail" in outcomes else "inconclusive" if "inconclusive" in outcomes else "pass"


class BudgetResult(BaseModel):
    name: str
    verdict: Outcome
    limit: float
    value: float | None
    """Over the trials where it was measured."""


class JudgedResult(BaseModel):
    standing: Standing
    raw_rate: float
    """The pass rate as the judges had it, before any label."""
    corrected_rate: float | None = None
    corrected_interval: Interval | None = None
    corrected_by: Literal["labels", "measured errors"] | None = None
    decided_by_labels: bool = False
    labelled: int
    """Distinct transcripts."""
    overruled: int
    confirmed_pass_k: dict[int, float]
    """pass^k over the failures that code graders or people found."""


class Graded(BaseModel):
    """A layer's figures over the trials that passed or failed, where some did neither."""

    trials: int
    not_run: int
    """Of the others, those that the run stopped before running or grading."""
    pass_hat_k: dict[int, float]
    """Each over the cases that have so many such trials, for as long as most of the cases that began do."""


class LayerResult(BaseModel):
    """Figures have labels in place of judgments. An error counts as a failure, or in the `best_` ones as a pass."""

    verdict: Outcome
    threshold: float
    pass_k_threshold: float
    implied_trial_rate: float
    """The per-trial rate at which independent trials would just meet `pass_k_threshold`."""
    cases: int = 0
    left_out: int = 0
    errors: int = 0
    pass_rate: float | None = None
    pass_hat_k: dict[int, float] = {}
    pass_at_k: dict[int, float] = {}
    best_pass_rate: float | None = None
    best_pass_k: float | None = None
    pass_rate_interval: Interval | None = None
    pass_k_interval: Interval | None = None
    clean_cases: int = 0
    budgets: list[BudgetResult] = []
    reason: str = ""
    judged: JudgedResult | None = None
    """None where no judge's opinion bears on the layer."""
    graded: Graded | None = None
    by_thresholds: Outcome | None = None
    """What the thresholds would have made of it, where a baseline decided in their place."""

    @property
    def corrected(self) -> JudgedResult | None:
        """Where the rate is an estimate, and so pass^k is held only over the failures that code or people found."""
        return self.judged if self.judged and self.judged.corrected_by else None

    @property
    def held_pass_k(self) -> dict[int, float]:
        if self.corrected:
            return self.corrected.confirmed_pass_k
        return self.graded.pass_hat_k if self.graded else self.pass_hat_k

    @property
    def awaits_labels(self) -> bool:
        if self.judged is None or self.by_thresholds:
            return False
        return self.judged.standing in ("needs review", "failed by judges")


class CaseResult(BaseModel):
    case_id: str
    category: str
    passes: int
    failures: int
    errors: int
    reasons: list[str]
    not_run: int = 0
    """These are among the errors."""
    known_failure: str | None = None

    @property
    def never_passes(self) -> bool:
        return bool(self.failures) and not self.passes


class Cause(BaseModel):
    cause: str
    layer: str
    """Empty for a crash or an error, which belongs to no one layer."""
    is_error: bool
    trials: int
    cases: list[str]
    example: TrialKey
    reason: str
    """The example's."""


class SharedCause(BaseModel):
    cause: str
    trials: int
    cases: list[str]
    config: str
    """The line that would allow it."""


class Decision(BaseModel):
    verdict: Outcome
    k: int
    layers: dict[str, LayerResult]
    safety: Outcome
    vetoes: list[str]
    possible_vetoes: list[str]
    veto_trials: dict[str, TrialKey] = {}
    """For each veto, a trial that shows it."""
    failing_cases: list[str]
    """Every case with a failed trial."""
    flaky_cases: list[str]
    """Those of them that also passed one."""
    problems: list[CaseResult]
    causes: list[Cause] = []
    shared_causes: list[SharedCause] = []
    known_failures: list[str] = []
    known_failures_that_pass: list[str] = []
    unchecked_expectations: int
    trials: int
    missing_trials: int
    needs_review: bool = False
    """People's labels could change the verdict. Of a failure, that means that it rests on judges alone."""

    @property
    def misses_thresholds(self) -> bool:
        """A baseline passed a layer that its thresholds would not."""
        return any(layer.by_thresholds not in (None, "pass") for layer in self.layers.values())

    @property
    def judged_by_people(self) -> bool:
        """People's sample of this evaluation decided every judged layer, so it does not lean on the judge's record."""
        judged = [layer.judged for layer in self.layers.values() if layer.judged]
        return bool(judged) and all(each.decided_by_labels for each in judged)


class Digests(BaseModel):
    agent: str
    suite: str
    index: str | None
    judge: str
    thresholds: str


class Spend(BaseModel):
    agent: Usage
    judge: Usage
    simulator: Usage


class Verdict(Decision, Record):
    candidate: str
    evaluation: str
    attempt: int
    """How many evaluations this candidate has had."""
    decided_at: float
    digests: Digests
    recorded: bool
    partial: bool
    sampled: bool
    code_graders_only: bool
    calibration: CalibrationStatus | None
    labels_needed: int = 0
    sample_may_release: bool = False
    run: str | None = None
    """The run that reached it, whose notes say what was left unjudged."""
    notes: list[str]
    spend: Spend
    latency_p50_s: float | None
    latency_p99_s: float | None
    report: str
    suite_cases: int | None = None
    """How many the whole suite has."""
    needs_a_run: list[str] = []
    """Cases of a regrade that are new, or whose inputs changed."""
    baseline: str | None = None
    """The evaluation that it was held to."""
    comparison: Comparison | None = None
    """With that baseline, or else with the release."""
    scorecard: Scorecard | None = None

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def awaits_the_rest(self) -> bool:
        return self.sampled and not self.sample_may_release

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
