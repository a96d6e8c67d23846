"""Compares an expected value, which may hold matchers, with an actual one."""

from collections.abc import Iterator
from typing import Any, Final

from eval_pipeline.reading.patterns import check_pattern, search
from eval_pipeline.reading.validation import suggestion

ABSENT: Final = object()
_MATCHERS = ("$any_of", "$ieq", "$regex", "$between", "$optional", "$absent")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_matcher(value: Any) -> bool:
    return isinstance(value, dict) and any(key.startswith("$") for key in value)


def check_matchers(expected: Any) -> None:
    """Raise ValueError for a matcher that could never do what its author meant."""
    if not is_matcher(expected):
        if isinstance(expected, dict | list):
            for child in expected.values() if isinstance(expected, dict) else expected:
                check_matchers(child)
        return
    if len(expected) != 1:
        raise ValueError(f"a matcher stands alone in its mapping, but found {', '.join(expected)}")
    [(name, operand)] = expected.items()
    match name, operand:
        case ("$any_of", [_, *_]) | ("$optional", _):
            check_matchers(operand)
        case "$regex", str():
            check_pattern(operand)
        case ("$ieq", str()) | ("$absent", True):
            pass
        case "$between", [low, high] if _is_number(low) and _is_number(high) and low <= high:
            pass
        case _ if name in _MATCHERS:
            wanted = {"$any_of": "a list of choices", "$between": "[low, high]", "$absent": "true"}
            raise ValueError(f"{name} takes {wanted.get(name, 'text')}")
        case _:
            raise ValueError(f"unknown matcher {name}. {suggestion(name, _MATCHERS)}")


def _satisfies(name: str, operand: Any, actual: Any) -> bool:
    match name:
        case "$any_of":
            return any(matches(choice, actual) for choice in operand)
        case "$ieq":
            return isinstance(actual, str) and actual.casefold() == operand.casefold()
        case "$regex":
            return isinstance(actual, str) and search(operand, actual) is not None
        case "$between":
            return _is_number(actual) and bool(operand[0] <= actual <= operand[1])
        case "$optional":
            return actual is ABSENT or matches(operand, actual)
        case _:
            return actual is ABSENT


def matches(expected: Any, actual: Any) -> bool:
    if isinstance(expected, dict):
        if is_matcher(expected):
            [(name, operand)] = expected.items()
            return _satisfies(name, operand, actual)
        return isinstance(actual, dict) and next(mismatches(expected, actual, exact=True), None) is None
    if isinstance(expected, list):
        return isinstance(actual, list) and len(expected) == len(actual) and all(map(matches, expected, actual))
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def mismatches(expected: dict[str, Any], actual: dict[str, Any], exact: bool = False) -> Iterator[str]:
    """The keys that do not hold. With `exact`, a key that was not expected is one of them."""
    yield from (key for key, value in expected.items() if not matches(value, actual.get(key, ABSENT)))
    if exact:
        yield from (key for key in actual if key not in expected)
