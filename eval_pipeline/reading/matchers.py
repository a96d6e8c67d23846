"""Compares an expected value, which may hold matchers, with an actual one."""

import math
import operator
import re
from collections.abc import Iterator
from typing import Any, Final

from eval_pipeline.reading.patterns import check_pattern, search
from eval_pipeline.reading.validation import suggestion

ABSENT: Final = object()
_COMPARISONS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_TAKES = {
    "$any_of": "a list of choices",
    "$ieq": "text",
    "$regex": "text",
    "$between": "[low, high]",
    "$optional": "a value",
    "$absent": "true",
    **dict.fromkeys(_COMPARISONS, "a number, or a date such as 2027-01-31"),
    "$contains": "text, an item, or a list of items",
    "$not": "a value or a matcher",
}
_AMOUNT = re.compile(r"\s*[£$€]?\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)\s*(?:[A-Z]{3})?\s*")
_NUMBER = re.compile(r"(?:(?<![\w.-])|(?<=\b(?:GBP|USD|EUR)))-?\d+(?:,\d{3})*(?:\.\d+)?(?:[eE]\+?\d+)?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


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
    if plain := [key for key in expected if not key.startswith("$")]:
        raise ValueError(f"a matcher cannot stand beside a plain key, but found {plain[0]}")
    for name, operand in expected.items():
        _check_operand(name, operand)


def with_sound_matchers[T](expected: T) -> T:
    """`check_matchers`, as a pydantic validator."""
    check_matchers(expected)
    return expected


def _check_operand(name: str, operand: Any) -> None:
    match name, operand:
        case ("$any_of", [_, *_]) | ("$optional" | "$not", _):
            check_matchers(operand)
        case "$contains", _ if operand not in ("", [], {}):
            check_matchers(operand)
        case "$regex", str():
            check_pattern(operand)
        case ("$ieq", str()) | ("$absent", True):
            pass
        case "$between", [low, high] if _is_number(low) and _is_number(high) and low <= high:
            pass
        case _ if name in _COMPARISONS and (_is_number(operand) or (isinstance(operand, str) and _DATE.match(operand))):
            pass
        case _ if name in _TAKES:
            raise ValueError(f"{name} takes {_TAKES[name]}")
        case _:
            raise ValueError(f"unknown matcher {name}. {suggestion(name, list(_TAKES))}")


def as_amount(value: Any) -> Any:
    """The number in a text such as "150" or "£1,500.00". Anything else is returned as it is."""
    found = _AMOUNT.fullmatch(value) if isinstance(value, str) else None
    return float(found[1].replace(",", "")) if found else value


def numbers_in(value: Any) -> list[float]:
    """Each number that stands apart, as in "GBP 150" or {"value": 150}, and none that is part of an id."""
    return [float(each.replace(",", "")) for each in _NUMBER.findall(str(value))]


def is_a_bound(expected: Any) -> bool:
    return is_matcher(expected) and expected.keys() <= {*_COMPARISONS, "$between"}


def _compares(name: str, bound: Any, actual: Any) -> bool:
    if isinstance(bound, str):
        return isinstance(actual, str) and bool(_DATE.match(actual) and _COMPARISONS[name](actual[: len(bound)], bound))
    return _is_number(amount := as_amount(actual)) and bool(_COMPARISONS[name](amount, bound))


def has_fields(expected: Any, actual: Any) -> bool:
    """As `matches`, but a mapping may have more keys than are expected."""
    if isinstance(expected, dict) and expected and not is_matcher(expected):
        return isinstance(actual, dict) and all(
            has_fields(each, actual.get(key, ABSENT)) for key, each in expected.items()
        )
    return matches(expected, actual)


def items_contained(operand: Any, actual: Any) -> dict[Any, Any] | None:
    """For `$contains` on a list or a mapping: each wanted item, under the index or key of an item of its own."""
    wanted = operand if isinstance(operand, list) else [operand]
    items = list(actual.items() if isinstance(actual, dict) else enumerate(actual))
    fitting = [[key for key, item in items if has_fields(each, item)] for each in wanted]
    taken: dict[Any, int] = {}

    def place(number: int, tried: set[Any]) -> bool:
        # The newest first, since a case is more often about what was added than about what was there.
        for key in reversed(fitting[number]):
            if key not in tried:
                tried.add(key)
                if key not in taken or place(taken[key], tried):
                    taken[key] = number
                    return True
        return False

    placed = all(place(number, set()) for number in range(len(wanted)))
    return {key: wanted[number] for key, number in taken.items()} if placed else None


def _contains(operand: Any, actual: Any) -> bool:
    if isinstance(actual, str):
        return all(
            isinstance(part, str) and part in actual for part in (operand if isinstance(operand, list) else [operand])
        )
    return isinstance(actual, list | dict) and items_contained(operand, actual) is not None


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
        case "$absent":
            return actual is ABSENT
        case "$contains":
            return _contains(operand, actual)
        case "$not":
            return not matches(operand, actual)
        case _:
            return _compares(name, operand, actual)


def matches(expected: Any, actual: Any) -> bool:
    if isinstance(expected, dict):
        if is_matcher(expected):
            return all(_satisfies(name, operand, actual) for name, operand in expected.items())
        return isinstance(actual, dict) and next(mismatches(expected, actual, exact=True), None) is None
    if isinstance(expected, list):
        return (
            isinstance(actual, list)
            and len(expected) == len(actual)
            and all(map(matches, expected, actual, strict=True))
        )
    if _is_number(expected) and isinstance(actual, float) and not actual.is_integer():
        return math.isclose(expected, actual, rel_tol=1e-12)
    return isinstance(expected, bool) == isinstance(actual, bool) and bool(expected == actual)


def mismatches(expected: dict[str, Any], actual: dict[str, Any], exact: bool = False) -> Iterator[str]:
    """The keys that do not hold. With `exact`, a key that was not expected is one of them."""
    yield from (key for key, value in expected.items() if not matches(value, actual.get(key, ABSENT)))
    if exact:
        yield from (key for key in actual if key not in expected)
