"""The gate under judges that err as twenty real ones do, by seeded simulation through its own decision code.

The judges' counts are from AgentProcessBench (RUCBM, at 0a42606): its 1,000 transcripts, as labelled by its annotators.
"""

import random
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace

from eval_pipeline.config.project import Config
from eval_pipeline.evaluation.measurements import Measurement, layer_sample, measured_layer
from eval_pipeline.gate.decision import decide
from eval_pipeline.gate.draw import Draw
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.opinions import Label, Reference
from eval_pipeline.gate.review_queue import review_queue
from eval_pipeline.grading.grade import Check, Finding, Status, TrialGrades
from eval_pipeline.grading.grader_set import Checklist

GOOD, BAD = 460, 540
JUDGES = {
    # Good transcripts that it failed and bad ones that it passed, best kappa first.
    "GPT-5.2-Chat": (76, 117),
    "Gemini-3-Flash-Preview-Thinking": (62, 132),
    "GPT-5.2-Thinking": (120, 71),
    "Kimi-K2.5-Thinking": (44, 165),
    "GPT-5.2": (98, 113),
    "DeepSeek-V3.2-Thinking": (71, 176),
    "Kimi-K2.5": (90, 156),
    "Gemini-3-Flash-Preview": (26, 230),
    "DeepSeek-V3.2": (72, 221),
    "Qwen3-8B-Thinking": (80, 262),
    "Qwen3-4B-Thinking": (64, 295),
    "Qwen3-30B-A3B-Thinking-2507": (34, 340),
    "Qwen3-4B-Thinking-2507": (42, 351),
    "Qwen3-8B": (51, 343),
    "Llama-3.3-70B-Instruct": (45, 378),
    "Qwen3-4B-Instruct-2507": (55, 371),
    "Llama-3.2-3B-Instruct": (93, 335),
    "Qwen3-4B": (36, 402),
    "Qwen3-30B-A3B-Instruct-2507": (32, 408),
    "Llama-3.1-8B-Instruct": (64, 388),
}
BEST_SIX = list(JUDGES)[:6]
TRIALS, MOST_LABELS = 5, 100
_CORRELATION_WITHIN_A_CASE = 0.2
_ERRS_AGAIN = 0.57
_CHECK = Check("output_quality", "output", judge=True, advisory=True)
_FINDINGS = {True: Finding(Status.PASS, score=1), False: Finding(Status.FAIL, score=0)}
_RULES = Config.model_validate(
    {"cases": "c", "judge": "none", "trials": TRIALS, "layers": {"tool_usage": "off", "reasoning": "off"}}
).rules


def _around(mean: float, correlation: float, rng: random.Random) -> float:
    """A chance with this mean, such that two events which share it have this correlation."""
    if correlation <= 0 or not 0 < mean < 1:
        return mean
    return rng.betavariate(mean * (1 / correlation - 1), (1 - mean) * (1 / correlation - 1))


@dataclass
class Run:
    evidence: Evidence
    good: dict[str, bool]
    calls: int

    @property
    def passes(self) -> bool:
        return decide(self.evidence).verdict == "pass"

    @property
    def labelled(self) -> int:
        return len(self.evidence.reference.labels)

    def review(self, to_the_limit: bool = False) -> Run:
        """People label as many as the page asks for, until it asks for none."""
        evidence = self.evidence
        while (room := MOST_LABELS - len(evidence.reference.labels)) > 0:
            queue = review_queue(evidence, decide(evidence))
            if not (wanted := queue.trials[: room if to_the_limit else min(room, queue.needed)]):
                break
            given = {each.subject: {_CHECK.name: Label(self.good[each.subject], "simulated", 0)} for each in wanted}
            labels = {**evidence.reference.labels, **given}
            evidence = replace(evidence, reference=replace(evidence.reference, labels=labels))
        return replace(self, evidence=evidence)

    def measured_on(self, earlier: Run) -> Run:
        sample = layer_sample(earlier.evidence, Draw.of(earlier.evidence), _CHECK.layer, str)
        record = [Measurement(judge="0" * 64, model="", of="0", labels={_CHECK.layer: sample} if sample else {})]
        measured = measured_layer(record, _CHECK.layer, {each: each for each in self.evidence.checklists})
        reference = replace(self.evidence.reference, measured={_CHECK.layer: measured})
        return replace(self, evidence=replace(self.evidence, reference=reference))


class Suite:
    """A judge errs more on some cases than on others, in every evaluation, and mostly errs again if asked again."""

    def __init__(self, judge: str, cases: int, seed: int, confirms_failures: bool = False) -> None:
        self._rng, self._confirms_failures = random.Random(f"{judge} {cases} {seed}"), confirms_failures
        self._rates = {True: JUDGES[judge][0] / GOOD, False: JUDGES[judge][1] / BAD}
        self._errs = {
            str(case): {
                good: _around(rate, _CORRELATION_WITHIN_A_CASE, self._rng) for good, rate in self._rates.items()
            }
            for case in range(cases)
        }

    def _votes(self, case: str, good: bool) -> list[bool]:
        """The last is the verdict."""
        rate, rng = self._rates[good], self._rng
        overall = (_ERRS_AGAIN - rate) / (1 - rate)
        own = _around(self._errs[case][good], 1 - (1 - overall) / (1 - _CORRELATION_WITHIN_A_CASE), rng)
        votes = [good != (rng.random() < own) for _ in range(3)]
        return votes[: 1 if votes[0] or not self._confirms_failures else 3 if votes[1] else 2]

    def run(self, bad_share: float, whole_cases: bool = False) -> Run:
        keys = [(case, trial) for case in self._errs for trial in range(TRIALS)]
        count = round(bad_share * len(keys))
        bad = set(keys[:count] if whole_cases else self._rng.sample(keys, count))
        subjects = {key: f"{self._rng.getrandbits(64):x}" for key in keys}
        votes = {key: self._votes(key[0], key not in bad) for key in keys}
        grades = {
            key: TrialGrades(case_id=key[0], trial=key[1], session_id="", findings={_CHECK.name: _FINDINGS[each[-1]]})
            for key, each in votes.items()
        }
        checklists = dict.fromkeys(self._errs, Checklist("happy_path", (_CHECK,)))
        evidence = Evidence(_RULES, checklists, grades, reference=Reference(subjects))
        return Run(evidence, {subjects[key]: key not in bad for key in keys}, sum(map(len, votes.values())))


def outcomes(judge: str, cases: int, runs: int, confirms_failures: bool = False) -> dict[str, float]:
    """The share of runs that pass in each situation. In every other run, the bad trials fill whole cases."""
    totals: Counter[str] = Counter()
    for seed in range(runs):
        suite = Suite(judge, cases, seed, confirms_failures)
        perfect, faulty = suite.run(0), suite.run(0.2, whole_cases=seed % 2 == 1)
        reviewed, measuring = perfect.review(), suite.run(0.2).review(to_the_limit=True)
        totals.update(
            {
                "perfect, no labels": perfect.passes,
                "perfect, reviewed": reviewed.passes,
                "perfect, measured": perfect.measured_on(measuring).passes,
                "bad, no labels": faulty.passes,
                "bad, reviewed": faulty.review().passes,
                "bad, measured": faulty.measured_on(measuring).passes,
                "bad, measured on a perfect one": faulty.measured_on(reviewed).passes,
                "labels": reviewed.labelled,
                "calls": perfect.calls / (cases * TRIALS),
            }
        )
    return {name: total / runs for name, total in totals.items()}


def _cells(figures: dict[str, float]) -> list[str]:
    return [f"{value:.2f}" if name in ("labels", "calls") else f"{value:.1%}" for name, value in figures.items()]


def targets() -> Iterator[list[str]]:
    jobs = [(judge, cases, runs) for cases, runs in ((60, 200), (150, 100)) for judge in JUDGES]
    with ProcessPoolExecutor() as pool:
        for at, (job, figures) in enumerate(zip(jobs, pool.map(outcomes, *zip(*jobs, strict=True)), strict=True)):
            if at == 0:
                yield ["Judge", "Cases", *figures]
            yield [job[0], str(job[1]), *_cells(figures)]


def votes(runs: int = 100) -> Iterator[list[str]]:
    """Means over the six best judges at 60 cases, with one vote and with each failure put to a majority of three."""
    with ProcessPoolExecutor() as pool:
        for confirms in (False, True):
            each = list(pool.map(outcomes, BEST_SIX, [60] * 6, [runs] * 6, [confirms] * 6))
            means = {name: sum(figures[name] for figures in each) / len(each) for name in each[0]}
            if not confirms:
                yield ["Votes", *means]
            yield ["Majority of three" if confirms else "One", *_cells(means)]
