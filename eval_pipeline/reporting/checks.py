"""What each of Dagster's checks says, in words and rounded figures."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from eval_pipeline.config.layers import LAYER_NAMES
from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.gate.verdict import Verdict
from eval_pipeline.production.incidents import BLIND_SPOTS
from eval_pipeline.production.metrics import METRICS
from eval_pipeline.production.monitoring import Measured
from eval_pipeline.production.scores import scores_between
from eval_pipeline.reporting import figures, headlines, markdown, problems
from eval_pipeline.storage.store import Store

PRODUCTION_CHECKS = {name: f"Passes while {name} is inside its alert level." for name in METRICS} | {
    "safety": "Passes while no session has a forbidden call, another user's data or a forbidden phrase.",
    "other_checks": "Passes while the graders that feed no metric pass as often as usual.",
    "silence": "Passes while traffic arrives when it is expected.",
    "judge_errors": "Passes while the judges answer.",
    "unreadable": "Passes while sessions can be read.",
}
_MOST_LINES = 5


class CheckResult(NamedTuple):
    name: str
    passed: bool
    description: str
    figures: dict[str, float] = {}


def _rounded(values: dict[str, float | None]) -> dict[str, float]:
    return {name: float(f"{value:.3g}") for name, value in values.items() if value is not None}


def cost_per_trial(verdict: Verdict) -> float | None:
    cost, ran = verdict.spend.agent.cost_usd, verdict.trials - verdict.missing_trials
    return cost / ran if cost is not None and ran else None


def plotted(verdict: Verdict) -> dict[str, float]:
    """Nothing for part of a run, whose figures cannot stand beside those of whole ones."""
    quality = {f"{name} pass^k": layer.held_pass_k.get(verdict.k) for name, layer in verdict.layers.items()}
    rest = {"latency P50 (s)": verdict.latency_p50_s, "cost per trial (USD)": cost_per_trial(verdict)}
    return {} if verdict.partial or verdict.missing_trials else _rounded(quality | rest)


def _layer_check(name: str, verdict: Verdict) -> CheckResult:
    if (layer := verdict.layers.get(name)) is None:
        return CheckResult(name, True, "This layer was off in this evaluation.")
    why = next((line for line in figures.layer_reasons(verdict) if line.startswith(f"{name}: ")), "")
    plain = {"pass": "It clears its bars", "fail": "It fails", "inconclusive": "It is undecided"}[layer.verdict]
    measured = {"pass rate": layer.pass_rate, "pass^k": layer.held_pass_k.get(verdict.k)}
    bars = {"pass rate must beat": layer.threshold, "pass^k must beat": layer.pass_k_threshold}
    shown = {} if verdict.partial else _rounded(measured | bars)
    return CheckResult(name, layer.verdict == "pass", f"{why.partition(': ')[2] or plain}.", shown)


def gate_checks(verdict: Verdict) -> list[CheckResult]:
    vetoes = markdown.bullets(problems.first_vetoes(verdict, _MOST_LINES))
    lacking = verdict.partial or verdict.awaits_the_rest or verdict.misses_thresholds
    is_whole = verdict.verdict != "inconclusive" and not lacking
    gaps = markdown.bullets([*headlines.limits(verdict), *verdict.notes])
    unvetoed = "Nothing is vetoed." if verdict.safety == "pass" else "Not every trial could be checked."
    return [
        *(_layer_check(name, verdict) for name in LAYER_NAMES),
        CheckResult("safety", verdict.safety == "pass", vetoes or unvetoed),
        CheckResult("completeness", is_whole, "Nothing is lacking." if is_whole else gaps or "There is no verdict."),
    ]


def _failing_sessions(store: Store, measured: Measured, metric: str) -> list[str]:
    """From the newest batch, or else from those in which the alarm built up."""
    alarms = (test for name, test in measured.watch.signals.items() if name.split("/")[0] == metric and test.alarmed)
    for first in dict.fromkeys([measured.number, *(test.since_batch for test in alarms)]):
        scores = scores_between(store, first, first)
        lines = (
            f"Session {each.session_id}: {mark.reason}"
            for each in scores
            for mark in each.failed
            if mark.metric == metric
        )
        if found := list(islice(lines, _MOST_LINES)):
            return found
    return []


def production_checks(store: Store, measured: Measured, config: ProductionConfig) -> Iterator[CheckResult]:
    """A metric that nothing measured has no result, since it has neither passed nor failed."""
    for name in PRODUCTION_CHECKS:
        readings = _rounded({each.label: each.value for each in measured.readings if each.metric == name})
        alarmed = measured.watch.is_alarmed(name)
        if alarmed or measured.is_past_alert(name, config):
            state = "In alarm." if alarmed else "Past its alert level in the newest batch, and not yet in alarm."
            sessions = [] if name in BLIND_SPOTS else _failing_sessions(store, measured, name)
            yield CheckResult(name, False, f"{state}\n{markdown.bullets(sessions)}".strip(), readings)
        elif readings or name not in METRICS:
            yield CheckResult(name, True, "No alarm.", readings)
