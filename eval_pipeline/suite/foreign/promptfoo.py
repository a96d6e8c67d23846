"""promptfoo tests: in a config, in a list of their own, or in a sheet."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from eval_pipeline.suite.foreign.common import Entry, Found, have_any_key, labels, leave

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_ELSEWHERE = re.compile(r"\w+://|\S+\.(txt|md|j2|json|ya?ml|py|[cm]?js|ts)(:\w+)?$|exec:")
_IN_A_CELL = re.compile(r"((?:not-)?(?:i?contains|equals|regex|starts-with|is-|llm-|model-|g-eval|factuality|similar|"
                        r"javascript|python|fn|eval|grade|cost|latency|levenshtein|rouge|bleu|webhook|answer-|context-)[\w-]*)"
                        r"(?:\([\d.]+\))?(?::\s*(.*))?", re.S)  # fmt: skip
_INPUTS = ("input", "query", "question", "prompt", "message", "user_message", "user_input", "text")
_RUBRICS = ("llm-rubric", "model-graded-closedqa", "g-eval", "grade")


def _filled(template: Any, variables: Entry) -> Any:
    if isinstance(template, list):
        return [_filled(each, variables) for each in template]
    text = _VARIABLE.sub(lambda found: str(variables.get(found[1], found[0])), str(template))
    if "{{" in text or "{%" in text or text.startswith(("file://", "package:")):
        raise ValueError("it needs promptfoo's own templates or files")
    return text


def _phrases(kind: str, value: Any) -> list[Any] | None:
    several = value if isinstance(value, list) else [each.strip() for each in value.split(",")]
    match kind:
        case "contains" | "icontains":
            return [value]
        case "contains-all" | "icontains-all":
            return several
        case "contains-any" | "icontains-any":
            return [{"$any_of": several}]
        case "regex":
            return [{"$regex": value}]
        case "starts-with" | "equals":
            return [{"$regex": rf"^\s*{re.escape(value)}" + r"\s*$" * (kind == "equals")}]
    return None


def _alternatives(phrase: Any) -> list[str]:
    return phrase["$any_of"] if isinstance(phrase, dict) else [phrase]


def _add(expect: Entry, kind: str, value: Any) -> bool:
    """False if no expectation says the same."""
    negated, kind = kind.startswith("not-"), kind.removeprefix("not-")
    phrases = _phrases(kind, value)
    if phrases and negated and "contains" in kind:
        # promptfoo finds text inside a word too, and a prohibition must not come out weaker.
        phrases = [{"$regex": "|".join(map(re.escape, _alternatives(each)))} for each in phrases]
    if phrases and not (negated and kind.endswith("-all")):
        expect.setdefault("not_contains" if negated else "contains", []).extend(phrases)
    elif kind == "is-refusal":
        expect["refusal"] = not negated
    elif kind in _RUBRICS and not negated:
        expect.setdefault("assertions", []).extend(value if isinstance(value, list) else [value])
    elif kind in ("factuality", "model-graded-factuality", "similar") and not negated and "answer" not in expect:
        expect["answer"] = " Or: ".join(value) if isinstance(value, list) else value
    else:
        return False
    return True


def _flattened(assertions: list[Entry]) -> Iterator[Entry]:
    for each in assertions:
        if each.get("type") == "assert-set" and "threshold" not in each:
            yield from _flattened(each["assert"])
        elif each.get("weight") != 0:
            yield each


def _expectations(assertions: list[Entry], variables: Entry, entry: Entry) -> Entry:
    expect: Entry = {}
    for each in _flattened(assertions):
        kind, value = str(each.get("type", "$ref")), each.get("value", "")
        try:
            is_plain = "transform" not in each and not isinstance(value, dict)
            carried = is_plain and _add(expect, kind, _filled(value, variables))
        except ValueError:
            carried = False
        if not carried:
            entry[f"assert: {kind}"] = True
    return expect


def _from_row(row: Entry) -> Entry:
    cells = [cell.strip() for key, cell in row.items() if key.startswith("__expected") and cell.strip()]
    found = ((_IN_A_CELL.fullmatch(cell), cell) for cell in cells)
    return {
        "description": row.get("__description"),
        "vars": {key: cell for key, cell in row.items() if not key.startswith("__")},
        "assert": [
            {"type": each[1], "value": each[2] or ""} if each else {"type": "equals", "value": cell}
            for each, cell in found
        ],
    }


def _from_test(template: str | None, defaults: Entry, entry: Entry) -> Entry:
    variables = (defaults.get("vars") or {}) | (entry.pop("vars", None) or {})
    if template is None:
        names = [name for name in _INPUTS if name in variables] or list(variables)
        if len(names) != 1 and not set(names) & set(_INPUTS):
            raise ValueError("none of its `vars` is plainly the user's message. Call that one `input`")
        template = f"{{{{{names[0]}}}}}"
    used = set(_VARIABLE.findall(template))
    if any(isinstance(variables.get(name), list) for name in used):
        raise ValueError("a variable has a list of values. Write a test for each")
    said = _filled(template, {name: _filled(variables[name], variables) for name in used & variables.keys()})
    inherited = [] if (entry.get("options") or {}).pop("disableDefaultAsserts", False) else defaults.get("assert")
    assertions = [*(inherited or []), *(entry.pop("assert", None) or [])]
    leave(entry, "metadata", {"conversationId": (entry.get("metadata") or {}).get("conversationId")})
    return {
        "description": entry.pop("description", None) or None,
        "input": said,
        "context": {name: value for name, value in variables.items() if name not in used},
        "expect": _expectations(assertions, variables, entry),
    } | labels(entry.pop("metadata", None))


def _from_config(config: Entry) -> Found:
    prompts, tests = (
        each if isinstance(each, list) else [each] for each in (config.get("prompts", []), config["tests"])
    )
    inline = len(prompts) == 1 and isinstance(prompts[0], str) and not _ELSEWHERE.match(prompts[0])
    defaults = config.get("defaultTest") or {}
    notes = [f"{each}: import that file too" for each in [*tests, defaults] if isinstance(each, str)]
    notes += ["`prompts`, so each input is the test's variable alone"] * (bool(prompts) and not inline)
    defaults = defaults if isinstance(defaults, dict) else {}
    notes += [f"`defaultTest.{key}`" for key in defaults.keys() - {"vars", "assert"}] + ["`scenarios`"] * (
        "scenarios" in config
    )
    convert = partial(_from_test, prompts[0] if inline else None, defaults)
    return Found([each for each in tests if not isinstance(each, str)], convert, tuple(notes))


def find(value: Any) -> Found | None:
    match value:
        case {"tests": _}:
            return _from_config(value)
        case [dict(row), *_] if any(key.startswith("__expected") for key in row):
            return _from_config({"tests": list(map(_from_row, value))})
    return _from_config({"tests": value}) if have_any_key(value, "vars", "assert") else None
