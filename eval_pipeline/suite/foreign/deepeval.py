"""DeepEval goldens, of one turn or of a conversation."""

import json
from typing import Any

from eval_pipeline.suite.foreign.common import Entry, Found, answer, have_any_key, in_snake_case, labels

_OF_ONE_RUN = ("actual_output", "tools_called", "retrieval_context", "source_file")


def _tools(expected: Any) -> Entry:
    """DeepEval lets an agent call other tools as well."""
    tools = json.loads(expected) if isinstance(expected, str) else expected
    calls = [{"name": each["name"], "args": in_snake_case(each).get("input_parameters") or {}} for each in tools or []]
    return {"tools": calls, "allow_tools": ["*"]} if calls else {}


def _from_golden(entry: Entry) -> Entry:
    in_snake_case(entry)
    for key in _OF_ONE_RUN:
        entry.pop(key, None)
    expect = answer(entry.pop("expected_output", None)) | _tools(entry.pop("expected_tools", None) or None)
    rules = entry.pop("expectations", None) or {}
    assertions = [
        *filter(None, [entry.pop("expected_outcome", None)]),
        *(
            f"The agent {key.replace('_', ' ')}: {each}"
            for key in ("must", "must_not")
            for each in rules.get(key) or []
        ),
    ]
    expect |= {"assertions": assertions} if assertions else {}
    names = {
        "id": "name",
        "description": "comments",
        "input": "input",
        "goal": "scenario",
        "persona": "user_description",
    }
    case = {ours: entry.pop(theirs, None) or None for ours, theirs in names.items()}
    metadata = entry.pop("additional_metadata", None) or entry.pop("metadata", None)
    return case | {"expect": expect} | labels(json.loads(metadata or "{}") if isinstance(metadata, str) else metadata)


def find(value: Any) -> Found | None:
    entries = value.get("goldens", []) if isinstance(value, dict) else value
    keys = ("expected_output", "expected_tools", "expected_outcome", "scenario", *_OF_ONE_RUN)
    return Found(entries, _from_golden) if have_any_key(entries, *keys) and not have_any_key(entries, "id") else None
