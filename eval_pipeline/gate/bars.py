"""The two bars that a layer's trials are held to: the pass rate and pass^k."""

from collections import Counter
from collections.abc import Iterable

from eval_pipeline.config.layers import Layer
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.statistics import Tally, clears, mean_over_cases, pass_hat_k
from eval_pipeline.gate.verdict import Outcome, bounded
from eval_pipeline.grading.grade import Status

Table = dict[str, list[Status]]
"""Each trial's outcome, by case."""


def tally_rows(rows: Iterable[list[Status]], *, errors_pass: bool) -> Counter[Tally]:
    return Counter((row.count(Status.PASS) + errors_pass * row.count(Status.ERROR), len(row)) for row in rows)


def _clears(layer: Layer, tallies: Counter[Tally], k: int) -> bool:
    rate, all_k = (mean_over_cases(pass_hat_k, tallies, each) for each in (1, k))
    return clears(rate, layer.threshold) and clears(all_k, layer.pass_k_bar)


def against_both_bars(name: str, layer: Layer, evidence: Evidence, table: Table) -> Outcome:
    """A case with an unchecked expectation can count against the layer, and never for it."""
    groups: dict[bool, list[list[Status]]] = {False: [], True: []}
    for case_id, row in table.items():
        groups[evidence.checklists[case_id].counts_only_if_failed(name)].append(row)
    checked, unchecked, k = groups[False], groups[True], evidence.rules.trials

    def passes(errors_pass: bool) -> bool:
        base = tally_rows(checked, errors_pass=errors_pass)
        failed = tally_rows(unchecked, errors_pass=errors_pass)
        failed = Counter({tally: cases for tally, cases in failed.items() if tally[0] < tally[1]})
        return all(_clears(layer, tallies, k) for tallies in (base, base + failed) if tallies)

    return bounded(passes(errors_pass=True), bool(checked) and passes(errors_pass=False))


def counted_cases(name: str, evidence: Evidence, table: Table) -> Table:
    """Leave out a case that was only partly checked, unless what was checked failed."""
    unsampled = evidence.unsampled.get(name, frozenset())
    return {
        case_id: row
        for case_id, row in table.items()
        if Status.FAIL in row or not (case_id in unsampled or evidence.checklists[case_id].counts_only_if_failed(name))
    }
