"""Cases from other tools' files."""

import csv
import io
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eval_pipeline.common.errors import InputError
from eval_pipeline.reading.text import parse_json, read_json_lines, read_sheet_text, read_text
from eval_pipeline.reading.validation import OwnKeys, validate
from eval_pipeline.reading.yaml_files import read_yaml
from eval_pipeline.suite.case import Case
from eval_pipeline.suite.foreign import adk, agentcore, deepeval, experiments, promptfoo
from eval_pipeline.suite.foreign.common import Entry, Found
from eval_pipeline.suite.loading import load_cases

_READERS = (agentcore.find, adk.find, experiments.find, promptfoo.find, deepeval.find)
_FORMATS = (
    "strands-agents-evals experiments, AgentCore datasets, Google ADK evalsets, DeepEval goldens and promptfoo tests"
)


@dataclass
class Imported:
    cases: list[Case] = field(default_factory=list)
    left_behind: list[str] = field(default_factory=list)


def _document(path: Path) -> Any:
    match path.suffix.lower():
        case ".jsonl" | ".ndjson":
            return [entry for _, entry in read_json_lines(path)]
        case ".json":
            return parse_json(read_text(path), str(path))
        case ".yaml" | ".yml":
            return read_yaml(path).value
        case ".csv":
            rows = csv.DictReader(io.StringIO(read_sheet_text(path)), restkey="values under no heading", restval="")
            return list(rows)
    return None


def _with_origin(written: Entry, fallback_id: str, origin: str) -> Entry:
    provenance = {"imported_from": origin} | written.get("provenance", {})
    return written | {"id": written.get("id") or fallback_id, "provenance": provenance}


def _converted(found: Found, path: Path) -> Imported:
    imported, stem = Imported(left_behind=list(found.left_behind)), path.name.partition(".")[0]
    dropped: Counter[str] = Counter()
    uses: Counter[str] = Counter()
    for number, entry in enumerate(found.entries, 1):
        try:
            written = _with_origin(found.convert(entry), f"{stem}-{number}", path.name)
            uses[name := str(written["id"])] += 1
            imported.cases.append(
                validate(Case, written | ({"id": f"{name} ({number})"} if uses[name] > 1 else {}), f"item {number}")
            )
        except InputError as error:
            imported.left_behind.append(str(error))
        except ValueError as error:
            imported.left_behind.append(f"item {number}: {error}")
        except AttributeError, TypeError, KeyError:
            imported.left_behind.append(f"item {number}: it is not shaped like a case")
        if isinstance(entry, dict):
            dropped.update(key for key, value in entry.items() if value)
    if not imported.cases:
        raise InputError(f"{path}: no case could be imported. {''.join(imported.left_behind[-1:])}")
    imported.left_behind += [f"`{key}`, in {count} of the cases" for key, count in dropped.items()]
    return imported


def import_cases(path: Path, own_keys: OwnKeys = tuple) -> Imported:
    value = _document(path)
    if found := next(filter(None, (find(value) for find in _READERS)), None):
        return _converted(found, path)
    if isinstance(value, dict):
        raise InputError(f"{path}: this format is not known. Besides lists of cases and sheets, it reads {_FORMATS}.")
    return Imported(load_cases(path, own_keys))
