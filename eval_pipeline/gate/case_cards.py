"""Reads a scorecard's parts off the evidence."""

from collections.abc import Mapping

from eval_pipeline.gate.budgets import trial_measures, turn_latencies
from eval_pipeline.gate.evidence import Evidence
from eval_pipeline.gate.opinions import as_judged
from eval_pipeline.gate.scorecard import CaseCard, Fingerprint, Marks, marks_of
from eval_pipeline.gate.statistics import percentile
from eval_pipeline.gate.vetoes import is_vetoed


def layer_marks(evidence: Evidence) -> dict[str, dict[str, Marks]]:
    """By case, and then by layer."""
    cases: dict[str, dict[str, Marks]] = {case_id: {} for case_id in evidence.checklists}
    for name in evidence.rules.layers.enabled():
        unsampled = evidence.unsampled.get(name, frozenset())
        for case_id, row in evidence.weighed(as_judged).layer_statuses(name).items():
            if case_id not in unsampled:
                cases[case_id][name] = marks_of(row)
    return cases


def case_cards(evidence: Evidence, fingerprints: Mapping[str, Fingerprint]) -> dict[str, CaseCard]:
    """A trial that passed only the checks that were made of it, in a sampled run, is not known to have passed."""
    layers, cards = layer_marks(evidence), {}
    for case_id, checklist in evidence.checklists.items():
        skipped = [
            each for each in checklist.checks if each.judge and case_id in evidence.unsampled.get(each.layer, ())
        ]
        trials = marks_of(evidence.case_statuses(case_id))
        binding = marks_of(evidence.statuses(case_id, checklist.binding)) if set(trials) != {"p"} else trials
        cards[case_id] = CaseCard(
            digest=fingerprints[case_id].digest,
            inputs=fingerprints[case_id].inputs,
            trials=trials.replace("p", "n") if skipped else trials,
            binding=binding if all(each.advisory for each in skipped) else binding.replace("p", "n"),
            layers=layers[case_id],
            known_failure=bool(checklist.known_failure),
            vetoed="f" in trials and is_vetoed(evidence, case_id),
        )
    return cards


def latency_and_cost(evidence: Evidence) -> dict[str, float]:
    latencies = [seconds for seconds in turn_latencies(evidence) if seconds is not None]
    costs = [each.usage.cost_usd for each in trial_measures(evidence) if each and each.usage.cost_usd is not None]
    figures = {f"latency P{rank} (s)": percentile(latencies, rank / 100) for rank in (50, 99) if latencies}
    return figures | ({"cost per trial (USD)": sum(costs) / len(costs)} if costs else {})
