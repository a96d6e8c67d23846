"""What the readers share."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, get_args

from pydantic.alias_generators import to_snake

from eval_pipeline.suite.case import Category

Entry = dict[str, Any]


class Found(NamedTuple):
    entries: list[Any]
    convert: Callable[[Entry], Entry]
    """To a case as it would be written, with or without an id."""
    left_behind: tuple[str, ...] = ()


def in_snake_case(entry: Entry) -> Entry:
    """In place. Most of these formats are written both ways."""
    renamed = {to_snake(key): value for key, value in entry.items()}
    entry.clear()
    entry.update(renamed)
    return entry


def have_any_key(value: Any, *keys: str) -> bool:
    """Whether it is a list of another tool's entries, and not of our own cases."""
    entries = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
    return all("expect" not in each for each in entries) and any(
        to_snake(key) in keys for each in entries for key in each
    )


def answer(expected: Any) -> Entry:
    if expected in (None, ""):
        return {}
    return {"answer": expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False)}


def trajectory(steps: Any) -> Entry:
    names = in_snake_case(steps).get("tool_names") if isinstance(steps, dict) else steps
    return {} if names is None else {"tools": names}


def labels(metadata: Entry | None) -> Entry:
    category = (metadata or {}).get("category")
    known = category in get_args(Category)
    return {
        **({"category": category} if known else {"tags": [category]} if isinstance(category, str) else {}),
        **({"provenance": {"metadata": metadata}} if metadata else {}),
    }


def leave(entry: Entry, part: str, rest: Entry) -> None:
    entry |= {f"{part}.{key}": value for key, value in rest.items() if value}
