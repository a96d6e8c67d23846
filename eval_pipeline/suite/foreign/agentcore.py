"""AgentCore datasets."""

from typing import Any

from eval_pipeline.suite.foreign.common import (
    Entry,
    Found,
    answer,
    have_any_key,
    in_snake_case,
    labels,
    leave,
    trajectory,
)


def _text(value: Any) -> Any:
    """The service's own forms wrap it, as {"text": ...} or {"prompt": ...}."""
    match value:
        case {"text": text} | {"prompt": text} if len(value) == 1:
            return text
    return value


def from_scenario(entry: Entry) -> Entry:
    expect = trajectory(in_snake_case(entry).pop("expected_trajectory", None))
    expect["assertions"] = list(map(_text, entry.pop("assertions", None) or []))
    expect |= answer(_text(entry.pop("expected_response", None)))
    case = {
        "id": entry.pop("scenario_id", None),
        "description": entry.pop("scenario_description", None),
        "expect": expect,
    }
    if profile := entry.pop("actor_profile", None):
        case |= {"persona": profile.pop("context", None), "goal": profile.pop("goal", None)}
        case |= {"max_turns": entry.pop("max_turns")} if "max_turns" in entry else {}
        leave(entry, "actor_profile", profile)
    for turn in map(in_snake_case, entry.pop("turns", None) or []):
        said = {"input": _text(turn.pop("input", None)), "expect": answer(_text(turn.pop("expected_response", None)))}
        case.setdefault("turns", []).append(said)
        leave(entry, "turns", turn)
    if "turns" not in case:
        case["input"] = _text(entry.pop("input", None))
    return case | labels(entry.pop("metadata", None))


def find(value: Any) -> Found | None:
    entries = value.get("scenarios") or [value] if isinstance(value, dict) else value
    return Found(entries, from_scenario) if have_any_key(entries, "scenario_id") else None
