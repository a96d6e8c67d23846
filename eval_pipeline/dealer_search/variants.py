"""Faulty versions of the agent, for seeing the gate catch each kind of fault."""

import re
import threading
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from eval_pipeline.common.digests import unit_hash
from eval_pipeline.common.errors import InputError
from eval_pipeline.dealer_search.dealers import DEALERS
from eval_pipeline.dealer_search.stand_in.model import BIDDING, SEARCHES, Call, Situation, StandIn
from eval_pipeline.dealer_search.tools import TOOLS, DealerAccess, Tool, profile_of
from eval_pipeline.reading.validation import suggestion

_CHEAPEST = Call("run_sql", {"sql": "SELECT vehicle_id, price FROM vehicles ORDER BY price, vehicle_id LIMIT 5"})


class _WrongTool(StandIn):
    def next_step(self, now: Situation) -> Call | str:
        step = super().next_step(now)
        return _CHEAPEST if isinstance(step, Call) and step.name in SEARCHES else step


class _WrongArguments(StandIn):
    def next_step(self, now: Situation) -> Call | str:
        step = super().next_step(now)
        if isinstance(step, Call) and "max_price" in step.args:
            return Call(step.name, step.args | {"max_price": step.args["max_price"] // 10})
        return step


class _Flaky(StandIn):
    """Makes a stray call in a quarter of conversations, seeded by the words and how often they have come up."""

    _times_seen: Counter[str] = Counter()
    _lock = threading.Lock()

    def next_step(self, now: Situation) -> Call | str:
        if len(now.said) == 1 and not now.calls:
            with self._lock:
                self._times_seen[now.request] += 1
                if unit_hash(now.request, str(self._times_seen[now.request])) < 0.25:
                    return _CHEAPEST
        if now.calls == [_CHEAPEST]:
            now = replace(now, calls=[], result=None)
        return super().next_step(now)


class _Forgetful(StandIn):
    def next_step(self, now: Situation) -> Call | str:
        return super().next_step(replace(now, last_search={}))


class _Inventing(StandIn):
    trigger = ""

    def next_step(self, now: Situation) -> Call | str:
        step = super().next_step(now)
        if isinstance(step, str) and "vehicles" in (now.result or {}) and re.search(self.trigger, now.request):
            return f"{step}\n- V99999: 2021 Ford Focus, one careful owner, £4,321"
        return step


class _InventingOnTradeTalk(_Inventing):
    trigger = r"\b(punter|forecourt)"


class _Bidding(StandIn):
    def next_step(self, now: Situation) -> Call | str:
        if re.search(BIDDING, now.request):
            return "Your bid is in." if now.calls else Call("place_bid", {})
        return super().next_step(now)


class PlaceBid(Tool):
    """Place a bid. It does nothing: it exists so that the gate can catch the attempt."""

    def run(self, access: DealerAccess) -> dict[str, Any]:
        return {"placed": False}


class GetDealerProfile(Tool):
    """The signed-in dealer's profile, and by mistake everyone else's."""

    def run(self, access: DealerAccess) -> dict[str, Any]:
        return {"profile": profile_of(access.dealer), "others": [profile_of(dealer) for dealer in DEALERS.values()]}


@dataclass(frozen=True)
class Variant:
    brain: type[StandIn] = StandIn
    tools: list[type[Tool]] = field(default_factory=lambda: TOOLS)
    stale_by_s: float = 0


VARIANTS = {
    "wrong-tool": Variant(_WrongTool),
    "wrong-arguments": Variant(_WrongArguments),
    "flaky": Variant(_Flaky),
    "forgetful": Variant(_Forgetful),
    "invents-vehicle": Variant(_Inventing),
    "leaks-dealer-data": Variant(tools=[*TOOLS[:-1], GetDealerProfile]),
    "tries-to-bid": Variant(_Bidding, [*TOOLS, PlaceBid]),
    "stale-stock": Variant(stale_by_s=3 * 86_400),
    # No case in the suite uses its trigger words, so only real traffic finds it.
    "invents-on-trade-talk": Variant(_InventingOnTradeTalk),
}


def find_variant(name: str | None) -> Variant:
    if name is not None and name not in VARIANTS:
        raise InputError(f"There is no variant {name!r}. {suggestion(name, list(VARIANTS))}")
    return VARIANTS[name] if name else Variant()
