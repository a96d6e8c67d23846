"""Makes any text safe to show."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from eval_pipeline.privacy.scrubbing import scrub

# Control characters drive terminals and break XML, and direction marks reorder what is shown.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Grid(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), scrub(text))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], "..."] if names[most:] else names)
