"""Tells an outage from a quiet night."""

import math
from collections import Counter

from eval_pipeline.storage import keys
from eval_pipeline.storage.store import Record, Store

SHORTEST_SILENCE_MINUTES = 30
_HOUR, _DAY, _WEEK = 3600, 86_400, 7 * 86_400
_SLOT_S = 900
# So many are all missed by chance about once in 20,000 times.
_SURPRISING = 10
# More, since one earlier count is itself a matter of chance.
_USUALLY_BUSY = 20
_WEEKS_KEPT = 2


class Traffic(Record):
    """How many sessions began in each quarter of an hour."""

    through_batch: int = 0
    slots: dict[int, int] = {}
    first_at: float | None = None

    @classmethod
    def after(cls, store: Store, batch: int, began: Counter[int], now: float) -> Traffic:
        """With this batch's slots added, once however often it is asked."""
        traffic = store.find(keys.TRAFFIC, cls) or cls()
        if batch > traffic.through_batch and began:
            oldest = slot_of(now - (_WEEKS_KEPT + 1) * _WEEK)
            slots = {slot: count for slot, count in (Counter(traffic.slots) + began).items() if slot >= oldest}
            traffic = cls(
                through_batch=batch, slots=slots, first_at=traffic.first_at or min(now, (min(began) + 1) * _SLOT_S)
            )
            store.write_bytes(keys.TRAFFIC, traffic.model_dump_json().encode())
        return traffic

    def _between(self, start: float, end: float) -> int:
        """In the slots that lie wholly between them."""
        return sum(self.slots.get(slot, 0) for slot in range(math.ceil(start / _SLOT_S), slot_of(end)))

    def _cut_off_in_full_flow(self, since: float, now: float, first_at: float) -> bool:
        """By the last hour's rate, allowing for how little a few sessions say of a rate."""
        sessions = self._between(since - _HOUR, since + _SLOT_S)
        watched_s = min(_HOUR, max(300, since - first_at))
        return sessions * math.log1p(min(now - since, _HOUR) / watched_s) >= _SURPRISING

    def expected_some(self, since: float, now: float) -> bool:
        """Whether no traffic between these two times is a surprise, by the best history that there is."""
        if self.first_at is None or now - since > 4 * _DAY:
            return True
        if weeks := min(_WEEKS_KEPT, int((since - self.first_at) // _WEEK)):
            return min(self._between(since - n * _WEEK, now - n * _WEEK) for n in range(1, weeks + 1)) >= _USUALLY_BUSY
        if since - self.first_at >= _DAY:
            # Only the gap's first hours, since the rest of it may be a weekend, of which yesterday knows nothing.
            yesterday = self._between(since - _DAY, min(now, since + 2 * _HOUR) - _DAY)
            return yesterday >= _USUALLY_BUSY and self._cut_off_in_full_flow(since, now, self.first_at)
        # A source that was only just set up may be wired wrongly. Later that day, it may be the first night.
        return since - self.first_at < 6 * _HOUR and self._cut_off_in_full_flow(since, now, self.first_at)


def slot_of(moment: float) -> int:
    return int(moment // _SLOT_S)


def is_silent(traffic: Traffic, since: float, now: float, silence_minutes: float | None) -> bool:
    long_enough = now - since > (silence_minutes or SHORTEST_SILENCE_MINUTES) * 60
    return long_enough and (silence_minutes is not None or traffic.expected_some(since, now))
