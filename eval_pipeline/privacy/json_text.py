"""Changes every text and number in a JSON value, knowing what field each is in."""

import json
from collections.abc import Callable
from typing import Any

from eval_pipeline.common.limits import nested_too_deeply
from eval_pipeline.privacy.fields import kind_by_neighbours, kind_of_field

KEY = "key"
Change = Callable[[str, str | None], str]
"""Given a text, and its field's kind or KEY."""


def _decoded(text: str) -> Any:
    if not text.lstrip().startswith(("{", "[", '"{', '"[')):
        return None
    try:
        decoded = json.loads(text)
    except ValueError, RecursionError:
        return None
    return None if nested_too_deeply(decoded) else decoded


def _in_fields(value: dict[Any, Any], change: Change, field: str, kind: str | None, is_top: bool) -> dict[Any, Any]:
    changed: dict[Any, Any] = {}
    for name, child in value.items():
        # The caller finds its own parts again by their keys.
        is_the_callers = is_top and str(name).replace("_", "").isalpha() and str(name).islower()
        key = name if is_the_callers or not isinstance(name, str) else change(name, KEY)
        # Two spellings of one value get one token, and both entries must stay.
        key = f"{key}#{len(changed)}" if key in changed else key
        own = kind_of_field(str(name), field, kind) or kind_by_neighbours(str(name), value)
        changed[key] = _changed(child, change, str(name), own)
    return changed


def _changed(value: Any, change: Change, field: str, kind: str | None) -> Any:
    if isinstance(value, dict):
        return _in_fields(value, change, field, kind, is_top=False)
    if isinstance(value, list | tuple):
        return [_changed(child, change, field, kind) for child in value]
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return value
    if not isinstance(value, str):
        text = str(value).removesuffix(".0")
        return value if (changed := change(text, kind)) == text else changed
    if (decoded := _decoded(value)) is None:
        return change(value, kind)
    # Of a repeated key only the last value is decoded, so the others must not be kept unread.
    inside = _changed(decoded, change, field, kind)
    is_whole = value.count('":') <= json.dumps(decoded).count('":')
    return value if inside == decoded and is_whole else json.dumps(inside, ensure_ascii=False)


def change_texts(value: Any, change: Change) -> Any:
    """The same shape, with JSON inside strings changed too. A number that is changed becomes a string."""
    return (
        _in_fields(value, change, "", None, is_top=True)
        if isinstance(value, dict)
        else _changed(value, change, "", None)
    )
