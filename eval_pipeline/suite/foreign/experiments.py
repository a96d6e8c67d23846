"""strands-agents-evals experiments."""

from typing import Any

from eval_pipeline.suite.foreign.agentcore import from_scenario
from eval_pipeline.suite.foreign.common import Entry, Found, answer, have_any_key, labels, trajectory


def from_experiment_case(entry: Entry) -> Entry:
    entry.pop("session_id", None)
    expect = trajectory(entry.pop("expected_trajectory", None)) | answer(entry.pop("expected_output", None))
    if assertion := entry.pop("expected_assertion", None):
        expect["assertions"] = [assertion]
    said = {"id": entry.pop("name", None), "input": entry.pop("input", None), "expect": expect}
    return said | labels(entry.pop("metadata", None))


def _from_either(entry: Entry) -> Entry:
    return from_scenario(entry) if "scenario_id" in entry else from_experiment_case(entry)


def find(value: Any) -> Found | None:
    match value:
        case {"cases": list(entries)}:
            kinds = [each.get("evaluator_type", "an evaluator") for each in value.get("evaluators") or []]
            notes = (f"{kind} and its settings: name it under `layers` in the config" for kind in kinds)
            return Found(entries, _from_either, tuple(notes))
    is_a_list = have_any_key(value, "expected_trajectory", "expected_assertion")
    return Found(value, from_experiment_case) if is_a_list else None
