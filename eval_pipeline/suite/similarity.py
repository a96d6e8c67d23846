"""Finds texts that say nearly the same thing, in time linear in their number."""

import re
from collections.abc import Hashable, Sequence

_FILLER = frozenset("a an the please me my i you can could would some any of for to is are hi hello thanks".split())
_FEWEST_SHARED_WORDS = 4
_LONGEST_VARIED = 60


def group_near_duplicates(texts: Sequence[tuple[Hashable, str]]) -> list[list[int]]:
    """Positions of the texts of one kind whose words, filler aside, differ by at most one."""
    groups: list[list[int]] = []
    group_by_signature: dict[Hashable, list[int]] = {}
    for position, (kind, text) in enumerate(texts):
        words = frozenset(re.findall(r"\w+", text.casefold())) - _FILLER
        varied = words if _FEWEST_SHARED_WORDS < len(words) <= _LONGEST_VARIED else frozenset()
        signatures = [(kind, hash(each)) for each in [words, *(words - {word} for word in sorted(varied))]]
        group = next((group_by_signature[each] for each in signatures if each in group_by_signature), None)
        if group is None:
            groups.append(group := [])
            group_by_signature |= dict.fromkeys(signatures, group)
        group.append(position)
    return groups
