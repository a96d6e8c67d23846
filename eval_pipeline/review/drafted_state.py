"""Drafts the state to expect from trials that went well."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from eval_pipeline.common.digests import digest
from eval_pipeline.grading.state import dotted, is_under
from eval_pipeline.reading.matchers import ABSENT
from eval_pipeline.review.drafted_calls import is_incidental, loosened
from eval_pipeline.world.changes import Change, Path, differences

_TIME_KEY = re.compile(r"(?i)(_at|_on|time|timestamp)$")
_GENERATED_KEY = re.compile(r"^\d+$|(?=[0-9a-f]*\d)(?=\d*[a-f])[0-9a-f]{6,}$")


class _Outcome(NamedTuple):
    values: dict[Path, Any]
    """What each changed path holds afterwards, or ABSENT."""
    records: dict[Path, list[Any]]
    """What was added to each list, or to each table under a key that nobody chose."""


def _generated_paths(trials: list[list[Change]]) -> set[Path]:
    """Where a record was added under a key that looks generated, or that was another in every trial."""
    added = [{tuple(each["path"]) for each in changes if "before" not in each} for changes in trials]
    times = Counter(path for each in added for path in each)
    fresh = [{path[:-1] for path in each if times[path] == 1} for each in added]
    always_fresh = set.intersection(*fresh) - {()} if trials[1:] else set()
    return {
        path
        for path, count in times.items()
        if _GENERATED_KEY.search(str(path[-1])) or is_incidental(path[-1]) or (count == 1 and path[:-1] in always_fresh)
    }


def _outcome(changes: list[Change], after: Any, generated: Collection[Path]) -> _Outcome:
    outcome = _Outcome({}, {})
    for change in changes:
        path = tuple(change["path"])
        if "before" not in change and path in generated:
            outcome.records.setdefault(path[:-1], []).append(change["after"])
        elif "after" not in change and isinstance(path[-1], int):
            held = after
            for step in path[:-1]:
                held = held[step]
            outcome.values[path[:-1]] = held
        else:
            outcome.values[path] = change.get("after", ABSENT)
    return outcome


class _Draft:
    def __init__(self, free_in_config: Sequence[str]) -> None:
        self._free_in_config = free_in_config
        self.state: dict[str, Any] = {}
        self.may_change: list[str] = []

    def expect(self, path: Path, value: Any) -> None:
        holder = self.state
        for step in path[:-1]:
            holder = holder.setdefault(str(step), {})
        holder[str(path[-1])] = value

    def common(self, values: list[Any], path: Path) -> Any:
        """What to expect of these values. Whatever cannot be expected is left free to change."""
        if is_under(path, self._free_in_config):
            return ABSENT
        if all(isinstance(each, dict) and each for each in values):
            keys = dict.fromkeys(key for each in values for key in each)
            fields = {key: self.common([each.get(key, ABSENT) for each in values], (*path, key)) for key in keys}
            return {key: value for key, value in fields.items() if value is not ABSENT} or ABSENT
        value = ABSENT if _TIME_KEY.search(str(path[-1])) and any(values) else loosened(values)
        self.may_change += [dotted(path)] if value is ABSENT else []
        return value

    def records(self, added: list[list[Any]], path: Path) -> None:
        ordered = [sorted(each, key=lambda record: digest(list(_steady_values(record)))) for each in added]
        alike = zip(*ordered, strict=True) if len({len(each) for each in added}) == 1 else ()
        wanted = [self.common(list(group), (*path, "*")) for group in alike]
        if wanted and ABSENT not in wanted:
            self.expect(path, {"$contains": wanted})
        else:
            self.may_change.append(dotted(path))


def _steady_values(record: Any) -> Iterator[Any]:
    for key, value in record.items() if isinstance(record, dict) else [("", record)]:
        if not is_incidental(value) and not _TIME_KEY.search(key):
            yield value


def draft_state(trials: list[tuple[Any, Any]], may_change: Sequence[str] = ()) -> dict[str, Any]:
    """From each trial's state before and after. What all changed is expected, and the rest may change."""
    changes = [[each for each in differences(*pair) if not is_under(each["path"], may_change)] for pair in trials]
    generated, draft = _generated_paths(changes), _Draft(may_change)
    outcomes = [_outcome(own, after, generated) for own, (_, after) in zip(changes, trials, strict=True)]
    paths = list(dict.fromkeys(path for each in outcomes for path in each.values))
    tables = list(dict.fromkeys(path for each in outcomes for path in each.records))
    for path in (each for each in paths if each and not any(each[:length] in paths for length in range(len(each)))):
        values = [each.values[path] for each in outcomes if path in each.values]
        # A mapping holds a matcher or keys, and not both.
        if len(values) < len(outcomes) or any(path[: len(table)] == table for table in tables):
            draft.may_change.append(dotted(path))
        elif all(each is ABSENT for each in values):
            draft.expect(path, {"$absent": True})
        elif (value := draft.common(values, path)) is not ABSENT:
            draft.expect(path, value)
    for table in (each for each in tables if not any(each[:length] in paths for length in range(len(each) + 1))):
        if table and not any(table[:length] in tables for length in range(len(table))):
            draft.records([each.records.get(table, []) for each in outcomes], table)
        else:
            draft.may_change.append(dotted(table or ["*"]))
    return {"state": draft.state, "may_change": list(dict.fromkeys(draft.may_change))}
