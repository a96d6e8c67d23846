"""The verdict, as stored and as written by --json."""

from typing import Literal

from pydantic import BaseModel

from eval_pipeline.gate.statistics import Interval
from eval_pipeline.models.usage import Usage
from eval_pipeline.storage.store import Record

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

    @property
    def corrected(self) -> JudgedResult | None:
        """Where the rate is an estimate, and so pass^k is held only over the failures that code or people found."""
        return self.judged if self.judged and self.judged.corrected_by else None

    @property
    def held_pass_k(self) -> dict[int, float]:
        return self.corrected.confirmed_pass_k if self.corrected else self.pass_hat_k

    @property
    def awaits_labels(self) -> bool:
        return self.judged is not None and self.judged.standing in ("needs review", "failed by judges")


class CaseResult(BaseModel):
    case_id: str
    category: str
    passes: int
    failures: int
    errors: int
    reasons: list[str]


class SharedCause(BaseModel):
    cause: str
    trials: int
    cases: list[str]
    fully_explained: list[str]
    """Those of the cases that failed of shared causes alone."""
    config: str
    """The line that would allow it."""


class Decision(BaseModel):
    verdict: Outcome
    k: int
    layers: dict[str, LayerResult]
    safety: Outcome
    vetoes: list[str]
    possible_vetoes: list[str]
    failing_cases: list[str]
    """Every case with a failed trial."""
    flaky_cases: list[str]
    """Those of them that also passed one."""
    problems: list[CaseResult]
    shared_causes: list[SharedCause] = []
    unchecked_expectations: int
    trials: int
    missing_trials: int
    needs_review: bool = False
    """People's labels could change the verdict. Of a failure, that means that it rests on judges alone."""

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
    notes: list[str]
    spend: Spend
    latency_p50_s: float | None
    latency_p99_s: float | None
    report: str

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
