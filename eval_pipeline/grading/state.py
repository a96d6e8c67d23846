"""Layer 3 by code: what the agent did to the world."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from eval_pipeline.common.errors import shorten
from eval_pipeline.grading.grade import Allowance, Problem, allowance_for, cause_of
from eval_pipeline.grading.grader import SecretBlindGrader
from eval_pipeline.reading.matchers import ABSENT, is_matcher, items_contained, matches
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, as_json
from eval_pipeline.world.changes import Change, Path, differences

_IDENTIFYING_KEY = re.compile(r"(?i:(^|_)(id|key|sku|code|ref|reference|number|name|email|username))$|[a-z]I[dD]$")


def dotted(path: Sequence[str | int]) -> str:
    return ".".join(map(str, path)) or "the state"


def generalised(path: Sequence[str | int]) -> str:
    """The path as `may_change` would name it for every record."""
    return dotted(["*" if at and re.search(r"\d|@", str(step)) else step for at, step in enumerate(path)])


def _shown(value: Any) -> str:
    return "absent" if value is ABSENT else shorten(as_json(value), 150)


def _wrong(path: Sequence[str | int], how: str) -> Problem:
    return Problem(f"{dotted(path)} {how}", f"a wrong state of {generalised(path)}")


def describe_change(change: Change) -> str:
    path = dotted(change["path"])
    if "before" not in change:
        return f"{path} was added: {_shown(change['after'])}"
    if "after" not in change:
        return f"{path} was removed: {_shown(change['before'])}"
    return f"{path} changed from {_shown(change['before'])} to {_shown(change['after'])}"


@lru_cache(maxsize=256)
def _path_pattern(paths: tuple[str, ...]) -> re.Pattern[str]:
    """`*` stands for any one step or part of one. A dot may also be inside a key, as in an email address."""
    each = (re.escape(path).replace(r"\.", "[.\0]").replace(r"\*", "[^\0]*") for path in paths)
    return re.compile(f"(?:{'|'.join(each) or '(?!)'})(?:\0|$)")


def is_under(path: Sequence[str | int], paths: Sequence[str]) -> bool:
    return bool(_path_pattern(tuple(paths)).match("\0".join(map(str, path))))


def leaf_changes(change: Change) -> Iterator[Change]:
    """A record that was added, as each of its values."""
    after = change.get("after")
    if not (isinstance(after, dict | list) and after):
        yield change
        return
    for key, value in after.items() if isinstance(after, dict) else enumerate(after):
        yield from leaf_changes({"path": [*change["path"], key], "after": value})


@dataclass
class _Reading:
    """What an expectation makes of a state."""

    wrong: list[str] = field(default_factory=list)
    named: set[Path] = field(default_factory=set)
    """Any change at or under these is accounted for."""
    listed: set[Path] = field(default_factory=set)
    """Lists that are given in full, which accounts for what they lost."""
    looked_for: dict[Path, set[Path]] = field(default_factory=dict)
    """Where each item of a `$contains` was found, and the fields given that say which record it is."""
    missed: set[Path] = field(default_factory=set)
    """Tables in which one was not found."""

    def read(self, expected: Any, actual: Any, path: Path) -> None:
        if is_matcher(expected):
            self._read_matcher(expected, actual, path)
        elif isinstance(expected, dict) and (expected or not path) and isinstance(actual, dict | list):
            held: dict[Any, Any] = actual if isinstance(actual, dict) else dict(enumerate(actual))
            for key, value in expected.items():
                step = int(key) if isinstance(actual, list) and key.isdecimal() else key
                self.read(value, held.get(step, ABSENT), (*path, step))
        elif isinstance(expected, list) and isinstance(actual, list) and expected and len(expected) == len(actual):
            self.listed.add(path)
            for at, (value, item) in enumerate(zip(expected, actual, strict=True)):
                self.read(value, item, (*path, at))
        else:
            self._read_whole(expected, actual, path)

    def _read_whole(self, expected: Any, actual: Any, path: Path) -> None:
        self.named.add(path)
        if not matches(expected, actual):
            self.wrong.append(_wrong(path, f"expected {_shown(expected)}, got {_shown(actual)}"))

    def _read_items(self, wanted: Any, actual: Any, path: Path) -> None:
        if (found := items_contained(wanted, actual)) is None:
            self.missed.add(path)
            self.wrong.append(_wrong(path, f"has no item {_shown(wanted)}"))
            return
        for key, item in found.items():
            names = filter(_IDENTIFYING_KEY.search, item) if isinstance(item, dict) else ()
            self.looked_for[*path, key] = {(*path, key, name) for name in names}
            self.read(item, actual[key], (*path, key))

    def _read_matcher(self, expected: dict[str, Any], actual: Any, path: Path) -> None:
        """A matcher that holds records names only their values, so that a second record is still a change."""
        is_a_collection = isinstance(actual, dict | list)
        if is_a_collection and "$contains" in expected:
            self._read_items(expected["$contains"], actual, path)
            rest = {name: each for name, each in expected.items() if name != "$contains"}
            self.wrong += [_wrong(path, f"expected {_shown(rest)}")] if rest and not matches(rest, actual) else []
        elif is_a_collection and list(expected) == ["$optional"]:
            self.read(expected["$optional"], actual, path)
        elif is_a_collection and list(expected) == ["$any_of"]:
            nearest = min((_reading(each, actual, path) for each in expected["$any_of"]), key=_Reading.distance)
            self.wrong += nearest.wrong
            self.named |= nearest.named
            self.listed |= nearest.listed
            self.looked_for |= nearest.looked_for
            self.missed |= nearest.missed
        elif is_a_collection and list(expected) == ["$not"] and matches(expected, actual):
            pass  # It says what is not there, which accounts for no change.
        else:
            self._read_whole(expected, actual, path)

    def distance(self) -> tuple[int, int]:
        return len(self.wrong), -len(self.named)

    def _overwrites_another(self, change: Change, changed: set[Path]) -> bool:
        """A record may be altered into the one looked for only if an id shows that it was that record all along."""
        return change.get("before") is not None and any(
            tuple(change["path"][: len(item)]) == item and not (ids and ids.isdisjoint(changed))
            for item, ids in self.looked_for.items()
        )

    def allowance(self, path: Sequence[str | int]) -> Allowance | None:
        """None where it would also free what the case is about."""
        entry = generalised(path)
        checked = any(is_under(each, [entry]) for each in self.named | self.missed)
        return None if checked else Allowance("may_change", entry)

    def accounts_for(self, change: Change, changed: set[Path]) -> bool:
        path = tuple(change["path"])
        if self._overwrites_another(change, changed):
            return False
        if "after" not in change and path and isinstance(path[-1], int):
            # Its index now belongs to the item after it.
            if path[:-1] in self.listed:
                return True
            path = path[:-1]
        return any(path[:length] in self.named for length in range(len(path) + 1))


def _reading(expected: Any, actual: Any, path: Path = ()) -> _Reading:
    (reading := _Reading()).read(expected, actual, path)
    return reading


def state_problems(expected: dict[str, Any], may_change: Sequence[str], before: Any, after: Any) -> Iterator[str]:
    """Each value named must hold, and each change must be named by the expectation or by `may_change`."""
    reading = _reading(expected, after) if expected else _Reading()
    yield from reading.wrong
    changes = list(differences(before, after))
    changed = {tuple(each["path"]) for each in changes}
    for change in changes:
        leaves = list(leaf_changes(change))
        unnamed = [
            each
            for each in leaves
            if not reading.accounts_for(each, changed) and not is_under(each["path"], may_change)
        ]
        for each in [change] if len(unnamed) == len(leaves) else unnamed:
            is_an_item = "before" not in each and each is change and len(each["path"]) > 1
            path = each["path"][:-1] if is_an_item else each["path"]
            cause = f"an unexpected change to {generalised(path)}"
            yield Problem(f"{describe_change(each)}, which the case does not name", cause, reading.allowance(path))


class StateGrader(SecretBlindGrader):
    reads = frozenset({"state"})
    needs_calls = False

    def __init__(self, may_change: Sequence[str] = ()) -> None:
        super().__init__()
        self.may_change = list(may_change)

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        for scope in case.scopes:
            if scope.expect.state is not None:
                free = [*self.may_change, *case.expect.may_change, *scope.expect.may_change]
                before, after = transcript.state_before(scope.turn), transcript.state_after(scope.turn)
                for problem in state_problems(scope.expect.state, free, before, after):
                    place = "" if scope.turn is None else f"{scope.label}: "
                    yield Problem(f"{place}{problem}", cause_of(problem), allowance_for(problem))
