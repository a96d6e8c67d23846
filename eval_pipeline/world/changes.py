"""The differences between two states, which are stored in place of the states themselves."""

import hashlib
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from eval_pipeline.world.snapshot import snapshot_state

Path = tuple[str | int, ...]
Change = dict[str, Any]
"""A `path`, with `before` unless it was added and `after` unless it was removed. They apply in order."""
_BASES_TRIED = 4
_SMALL_BYTES = 2000


def _same(old: Any, new: Any) -> bool:
    # An array compares item by item, and the result has no truth.
    with suppress(ValueError, TypeError):
        return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)
    return False


def _in_mapping(old: dict[str, Any], new: dict[Any, Any], path: Path) -> Iterator[Change]:
    named = {key if type(key) is str else str(snapshot_state(key)): value for key, value in new.items()}
    for key, value in named.items():
        if key not in old:
            yield {"path": [*path, key], "after": snapshot_state(value)}
        elif not _same(old[key], value):
            yield from differences(old[key], value, (*path, key))
    yield from ({"path": [*path, key], "before": value} for key, value in old.items() if key not in named)


def _in_list(old: list[Any], new: list[Any], path: Path) -> Iterator[Change]:
    shared = min(len(old), len(new))
    start = next((at for at in range(shared) if not _same(old[at], new[at])), shared)
    end = next((at for at in range(shared - start) if not _same(old[-1 - at], new[-1 - at])), shared - start)
    old, new = old[start : len(old) - end], snapshot_state(new[start : len(new) - end])
    old_texts, new_texts = ([json.dumps(each, sort_keys=True) for each in side] for side in (old, new))
    for kind, old_from, old_to, new_from, new_to in SequenceMatcher(None, old_texts, new_texts).get_opcodes():
        if kind != "equal":
            gone, came, at = old[old_from:old_to], new[new_from:new_to], start + new_from
            for offset, (before, after) in enumerate(zip(gone, came, strict=False)):
                yield from differences(before, after, (*path, at + offset))
            yield from ({"path": [*path, at + len(came)], "before": each} for each in gone[len(came) :])
            yield from ({"path": [*path, at + offset], "after": came[offset]} for offset in range(len(gone), len(came)))


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[Change]:
    """`old` is plain JSON. `new` may be live objects, of which only what changed is copied."""
    if _same(old, new):
        return
    if type(new) not in (dict, list):
        new = snapshot_state(new)
    if isinstance(old, dict) and isinstance(new, dict):
        yield from _in_mapping(old, new, path)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _in_list(old, new, path)
    elif not _same(old, new := snapshot_state(new)):
        yield {"path": list(path), "before": old, "after": new}


def applied(state: Any, changes: Iterable[Change]) -> Any:
    """A new state, which shares with the old one all that did not change."""
    root = [state]
    copies = {id(root): root}
    for change in changes:
        path: list[Any] = [0, *change["path"]]
        *steps, last = path
        parent: Any = root
        for step in steps:
            if id(child := parent[step]) not in copies:
                parent[step] = child = child.copy()
                copies[id(child)] = child
            parent = child
        if "after" not in change:
            del parent[last]
        elif isinstance(parent, list) and "before" not in change:
            parent.insert(last, change["after"])
        else:
            parent[last] = change["after"]
    return root[0]


class Base(NamedTuple):
    """A whole state that is stored once, and that trials' first states are told as differences from."""

    digest: str
    value: Any
    size: int

    def __deepcopy__(self, memo: Any) -> "Base":
        return self

    @classmethod
    def of(cls, value: Any) -> "Base":
        text = json.dumps(value)
        return cls(hashlib.sha256(text.encode()).hexdigest()[:32], value, len(text))


class Bases:
    def __init__(self) -> None:
        self._recent: list[Base] = []
        self._lock = threading.Lock()

    def describe(self, state: Any) -> tuple[Base, list[Change]]:
        """A recent base that is close to the state, or else a new one, and the differences from it."""
        with self._lock:
            for base in self._recent:
                changes = list(differences(base.value, state))
                if len(json.dumps(changes)) < _SMALL_BYTES + base.size / 4:
                    return base, changes
            self._recent = [Base.of(snapshot_state(state)), *self._recent[: _BASES_TRIED - 1]]
            return self._recent[0], []
