"""Users' regular expressions, with bounds on the time and memory they take."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any

import regex
from pydantic import AfterValidator

from eval_pipeline.common.errors import InputError
from eval_pipeline.common.limits import MAX_REGEX_REPEAT, MAX_REGEX_SECONDS

_runaways: set[str] = set()


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> Any:
    return regex.compile(pattern)


def check_pattern(pattern: str) -> str:
    # Counted repeats are unrolled when compiled, and nested ones multiply.
    counts = [int(count) for count in regex.findall(r"\{(\d+)", pattern)]
    on_groups = [max(int(count), 1) for count in regex.findall(r"\)\{(\d+)", pattern)]
    if max(counts, default=1) * math.prod(on_groups) > MAX_REGEX_REPEAT:
        raise ValueError(f"the repeats in {pattern!r} multiply to over {MAX_REGEX_REPEAT:,}")
    try:
        _compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"{pattern!r} is not a valid regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(check_pattern)]


def search(pattern: str, text: str) -> str | None:
    """The first match. Raises TimeoutError for a pattern that runs away, and at once from then on."""
    if pattern not in _runaways:
        try:
            match = _compile(pattern).search(text, timeout=MAX_REGEX_SECONDS, concurrent=False)
        except TimeoutError:
            _runaways.add(pattern)
        else:
            return str(match[0]) if match else None
    raise TimeoutError(f"the pattern {pattern!r} ran for over {MAX_REGEX_SECONDS:g} s; simplify it")


def substitute(pattern: str, replace: Callable[[Any], str], text: str) -> str:
    try:
        return str(_compile(pattern).sub(replace, text, timeout=MAX_REGEX_SECONDS))
    except TimeoutError:
        raise InputError(f"The pattern {pattern!r} ran for over {MAX_REGEX_SECONDS:g} s. Simplify it.") from None
