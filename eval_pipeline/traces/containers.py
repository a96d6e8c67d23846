"""Telemetry in files: OTLP JSON, or records as CloudWatch holds them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from eval_pipeline.errors import InputError
from eval_pipeline.reading.text import parse_json, read_lines, read_text
from eval_pipeline.transcript import decode_if_json

_ENVELOPES = (("resourceSpans", "scopeSpans", "spans"), ("resourceLogs", "scopeLogs", "logRecords"))


def _value(typed: dict[str, Any]) -> Any:
    kind = next(iter(typed), "")
    value: Any = typed.get(kind)
    if kind == "arrayValue":
        return [_value(each) for each in value.get("values", [])]
    if kind == "kvlistValue":
        return _mapping(value.get("values", []))
    return int(value) if kind == "intValue" else value


def _mapping(pairs: list[dict[str, Any]]) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value", {})) for pair in pairs}


def _flat(item: dict[str, Any]) -> dict[str, Any]:
    flat = item | {"attributes": _mapping(item.get("attributes", []))}
    if "body" in item:
        flat["body"] = _value(item["body"])
    if "events" in item:
        flat["events"] = [_flat(event) for event in item["events"]]
    return flat


def _records(entry: Any) -> Iterator[Any]:
    if isinstance(entry, list):
        for each in entry:
            yield from _records(each)
    elif not isinstance(entry, dict):
        return
    elif "resourceSpans" in entry or "resourceLogs" in entry:
        for resources, scopes, items in _ENVELOPES:
            for resource in entry.get(resources, []):
                shared = {"resource": _flat(resource.get("resource", {}))}
                for scope in resource.get(scopes, []):
                    yield from (
                        _flat(item) | shared | {"scope": scope.get("scope", {})} for item in scope.get(items, [])
                    )
    elif "events" in entry and "spanId" not in entry:
        yield from (decode_if_json(event.get("message")) for event in entry["events"])
    else:
        yield entry.get("raw_otel_json", entry)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _texts(path: Path, growing: bool) -> Iterator[tuple[str, str]]:
    for number, (place, line) in enumerate(read_lines(path)):
        if number == 0 and path.suffix == ".json" and not _is_json(line):
            yield str(path), read_text(path)
            return
        # The last line of a file that is still being written is read next time.
        if not growing or line.endswith("\n") or _is_json(line):
            yield place, line


def read_records(path: Path, problems: list[str] | None = None) -> Iterator[Any]:
    """With `problems`, the file may still be growing, and a bad line is noted there and skipped."""
    for place, text in _texts(path, growing=problems is not None):
        try:
            yield from _records(parse_json(text, place))
        except (InputError, AttributeError, KeyError, TypeError, ValueError) as error:
            problem = str(error) if isinstance(error, InputError) else f"{place}: not valid OTLP JSON."
            if problems is None:
                raise InputError(problem) from error
            problems.append(problem)
