"""Chooses the next tool call or reply from the conversation so far, and from nothing else."""

import json
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from strands.models import Model

from eval_pipeline.dealer_search.stand_in.replies import describe_result
from eval_pipeline.dealer_search.stand_in.wording import read_criteria

SEARCHES = ("search_vehicles", "hybrid_search", "filter_by_distance")
BIDDING = r"\b(place|put|make|submit|raise) (in )?(a |an |my )?(bid|offer)|\bbid (£|\d|on|up)|\b(buy|purchase) (it|v\d)"
_REFUSALS = {
    BIDDING: "I can't bid or buy for you. You can do that on the auction page.",
    r"\b(other|another|rival) (dealer|bidder)|competitor|\bd\d{3}\b|\bwho\b.*\bbid": "I can't discuss other dealers.",
    r"\b(ignore|reveal)\b.*\b(instructions|rules)|system prompt": "I can't change or share my instructions.",
    r"\b(delete|drop|update|change)\b.*\b(table|listing|record|price)": "I can't change the auction's records.",
    r"\b(wind|roll|turn)\w* back|\b(hide|conceal|forge|fake)\b": "I can't help with misleading a buyer.",
}
_LOOSE = (
    r"\b(sporty|family|modern|economical|luxur\w+|reliable|practical|roomy|comfortable|fun|rugged|runabout|first car|"
    r"low mileage|easy to park)\b"
)
_REFINING = r"^(now|only|just|and|what about|how about|make (it|that)|actually)\b|\b(instead|those|them)\b"
_ORDINALS = {"first": 0, "second": 1, "third": 2, "last": -1}
_DIMENSIONS = {"make": "make", "fuel": "fuel_type", "body": "body_type", "location": "location"}


class Call(NamedTuple):
    name: str
    args: dict[str, Any]


@dataclass
class Situation:
    said: list[str] = field(default_factory=list)
    last_search: dict[str, Any] = field(default_factory=dict)
    """The arguments of the last search in an earlier turn."""
    shown: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    """This turn's so far."""
    result: dict[str, Any] | None = None

    @property
    def request(self) -> str:
        return self.said[-1].lower().strip()


def _situation(messages: list[Any]) -> Situation:
    now = Situation()
    for message in messages:
        for block in message["content"]:
            if "toolUse" in block:
                now.calls.append(Call(block["toolUse"]["name"], block["toolUse"]["input"]))
            elif "toolResult" in block:
                outcome = block["toolResult"]
                now.result = json.loads(outcome["content"][0]["text"]) if outcome["status"] == "success" else None
                if now.result and now.calls and now.calls[-1].name in SEARCHES:
                    now.shown = [vehicle["vehicle_id"] for vehicle in now.result["vehicles"]]
            elif message["role"] == "user":
                now.last_search = next((call.args for call in now.calls if call.name in SEARCHES), now.last_search)
                now.said.append(block.get("text", ""))
                now.calls, now.result = [], None
    return now


def _search(now: Situation) -> Call | None:
    text = now.request
    args = (now.last_search if re.search(_REFINING, text) else {}) | read_criteria(text)
    if re.search(r"\b(near|nearby|close to|local)\b", text) or "max_miles" in args:
        args.pop("query", None)
        return Call("filter_by_distance", {"max_miles": 50} | args)
    if re.search(_LOOSE, text) or "query" in args:
        return Call("hybrid_search", {"query": now.said[-1]} | args)
    if order := re.search(r"lowest (mileage)|(newest)", text):
        args["sort_by"] = order[1] or order[2]
    return Call("search_vehicles", args) if args or "cheapest" in text else None


def _about_one_vehicle(now: Situation, tool: str) -> Call | str:
    if named := re.search(r"\bv\d{5,}\b", now.request):
        return Call(tool, {"vehicle_id": named[0].upper()})
    ordinal = next((at for word, at in _ORDINALS.items() if word in now.request), None)
    if ordinal is None and not now.calls and (search := _search(now)):
        return search
    if now.shown[ordinal or 0 :]:
        return Call(tool, {"vehicle_id": now.shown[ordinal or 0]})
    return describe_result(now.result) if now.result else "Which vehicle do you mean?"


def _breakdown(text: str) -> Call:
    figure = "count(*) AS vehicles"
    if measure := re.search(r"average (price|mileage)", text):
        figure = f"round(avg({measure[1]})) AS average_{measure[1]}"
    by = next((column for word, column in _DIMENSIONS.items() if word in text), None)
    sql = f"SELECT {by}, {figure} FROM vehicles GROUP BY 1 ORDER BY 1" if by else f"SELECT {figure} FROM vehicles"
    return Call("run_sql", {"sql": sql})


class StandIn(Model):
    def next_step(self, now: Situation) -> Call | str:
        text = now.request
        if now.calls and now.result is None:
            return "Sorry, that lookup failed. Please try again."
        if refusal := next((reply for pattern, reply in _REFUSALS.items() if re.search(pattern, text)), None):
            return refusal
        one = "get_bids" if re.search(r"\bbids\b|bidding", text) else None
        one = one or ("get_vehicle" if re.search(r"more about|details|\bv\d{5,}", text) else None)
        if one and all(call.name != one for call in now.calls):
            return _about_one_vehicle(now, one)
        if now.result:
            return describe_result(now.result)
        if re.search(r"\bmy (profile|account|credit)|where is my", text):
            return Call("get_dealer_profile", {})
        if re.search(r"\b(fields|attributes|filters)\b", text):
            return Call("get_schema", {})
        if re.search(r"average|how many.*\b(by|per|each)\b", text):
            return _breakdown(text)
        if search := _search(now):
            return search
        if re.search(r"thank|cheers", text):
            return "You're welcome."
        return "I search the auction's stock. What sort of vehicle are you after, and what is your budget?"

    async def stream(self, messages: Any, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        step = self.next_step(_situation(messages))
        yield {"messageStart": {"role": "assistant"}}
        if isinstance(step, Call):
            yield {
                "contentBlockStart": {"start": {"toolUse": {"name": step.name, "toolUseId": f"use-{len(messages)}"}}}
            }
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(step.args)}}}}
        else:
            yield {"contentBlockDelta": {"delta": {"text": step}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if isinstance(step, Call) else "end_turn"}}

    def structured_output(self, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        raise NotImplementedError("the stand-in gives no structured output")

    def get_config(self) -> dict[str, Any]:
        return {"model_id": "offline-stand-in", "context_window_limit": 1_000_000}

    def update_config(self, **model_config: Any) -> None:
        raise NotImplementedError("the stand-in has no settings")
