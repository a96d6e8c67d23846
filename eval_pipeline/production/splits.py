"""When live traffic was split between two versions, and how."""

from itertools import zip_longest

from pydantic import Field

from eval_pipeline.common import clock
from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store


class Split(Record):
    share: float = 0
    salt: str = ""
    since: float = Field(default_factory=clock.now)
    until: float = 0
    """A split lapses unless it is renewed, so that no user is left on a candidate that nobody is watching."""


def current_split(store: Store) -> Split:
    return store.latest(keys.SPLITS, Split) or Split()


def set_split(store: Store, split: Split) -> None:
    store.push(keys.SPLITS, split)


def end_split(store: Store) -> None:
    if current_split(store).share:
        set_split(store, Split())


def periods(store: Store, salt: str, settling_s: float) -> list[tuple[float, float]]:
    """The spans of time in which every router was splitting for this test."""
    splits, found = store.all(keys.SPLITS, Split), list[tuple[float, float]]()
    for split, following in zip_longest(splits, splits[1:]):
        if split.salt == salt:
            renewed = found and found[-1][1] >= split.since
            start = found.pop()[0] if renewed else split.since + settling_s
            found.append((start, min(split.until, following.since) if following else split.until))
    return found
