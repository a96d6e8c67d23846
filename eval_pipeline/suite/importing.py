"""Cases from strands-agents-evals experiments and AgentCore datasets."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from eval_pipeline.errors import InputError
from eval_pipeline.reading.text import parse_json, read_json_lines, read_text
from eval_pipeline.reading.validation import validate
from eval_pipeline.suite.case import Case, Category
from eval_pipeline.suite.loading import load_cases


@dataclass
class Imported:
    cases: list[Case] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)


def _tools(trajectory: Any) -> dict[str, Any]:
    steps = trajectory.get("toolNames") if isinstance(trajectory, dict) else trajectory
    return {} if steps is None else {"tools": steps}


def _labels(entry: dict[str, Any], origin: str) -> dict[str, Any]:
    metadata = entry.pop("metadata", None) or {}
    category = metadata.get("category")
    known = category in get_args(Category)
    return {
        **({"category": category} if known else {"tags": [category]} if isinstance(category, str) else {}),
        "provenance": {"imported_from": origin, **({"metadata": metadata} if metadata else {})},
    }


def from_experiment_case(entry: dict[str, Any], fallback_id: str, origin: str) -> dict[str, Any]:
    """Takes from `entry` whatever it carries over."""
    entry.pop("session_id", None)
    answer, assertion = entry.pop("expected_output", None), entry.pop("expected_assertion", None)
    expect = _tools(entry.pop("expected_trajectory", None))
    if answer not in (None, ""):
        expect["answer"] = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    if assertion:
        expect["assertions"] = [assertion]
    said = {"id": entry.pop("name", None) or fallback_id, "input": entry.pop("input", None)}
    return said | {"expect": expect} | _labels(entry, origin)


def _from_scenario(entry: dict[str, Any], origin: str) -> dict[str, Any]:
    expect = _tools(entry.pop("expected_trajectory", None)) | {"assertions": entry.pop("assertions", None) or []}
    case = {"id": entry.pop("scenario_id"), "description": entry.pop("scenario_description", None), "expect": expect}
    if profile := entry.pop("actor_profile", None):
        case |= {
            "persona": profile.pop("context", None),
            "goal": profile.pop("goal", None),
            "input": entry.pop("input", None),
        }
        case |= {"max_turns": entry.pop("max_turns")} if "max_turns" in entry else {}
        entry |= {f"actor_profile.{key}": value for key, value in profile.items()}
    for turn in entry.pop("turns", []):
        answer = turn.pop("expected_response", None)
        case.setdefault("turns", []).append(
            {"input": turn.pop("input", None), "expect": {"answer": answer} if answer else {}}
        )
        entry |= {f"turns.{key}": value for key, value in turn.items()}
    return case | _labels(entry, origin)


def _foreign_entries(path: Path, imported: Imported) -> list[Any] | None:
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        value: Any = [entry for _, entry in read_json_lines(path)]
    else:
        value = parse_json(read_text(path), str(path)) if path.suffix.lower() == ".json" else None
    match value:
        case {"cases": list(entries)} | {"scenarios": list(entries)}:
            kinds = [each.get("evaluator_type", "an evaluator") for each in value.get("evaluators") or []]
            imported.left_behind += [f"{kind} and its settings: name it under `layers` in the config" for kind in kinds]
            return entries
        case [{"scenario_id": _}, *_]:
            return list(value)
    return None


def import_cases(path: Path) -> Imported:
    imported = Imported()
    entries = _foreign_entries(path, imported)
    if entries is None:
        return Imported(load_cases(path))
    dropped: Counter[str] = Counter()
    ids = set()
    for number, entry in enumerate(entries, 1):
        try:
            if "scenario_id" in entry:
                written = _from_scenario(entry, path.name)
            else:
                written = from_experiment_case(entry, f"{path.stem}-{number}", path.name)
            case = validate(Case, written, f"item {number}")
            if case.id in ids:
                raise InputError(f"item {number}: the id {case.id!r} is used twice")
        except InputError as error:
            imported.left_behind.append(str(error))
        except AttributeError, TypeError:
            imported.left_behind.append(f"item {number}: it is not shaped like a case")
        else:
            ids.add(case.id)
            imported.cases.append(case)
            dropped.update(key for key, value in entry.items() if value)
    imported.left_behind += [f"`{key}`, in {count} of the cases" for key, count in dropped.items()]
    if not imported.cases:
        raise InputError(f"{path}: no case could be imported. {''.join(imported.left_behind[-1:])}")
    return imported
