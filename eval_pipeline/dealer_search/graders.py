"""The example's own output graders: what the dealer was told, against the tools and the stock."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache
from typing import Any

from eval_pipeline.dealer_search.attributes import ATTRIBUTES
from eval_pipeline.dealer_search.dealers import DEALERS
from eval_pipeline.dealer_search.stock import Stock, stock_for
from eval_pipeline.grading.grader import Grader
from eval_pipeline.grading.reasoning import leaves
from eval_pipeline.reading.matchers import mismatches
from eval_pipeline.suite.case import Case
from eval_pipeline.transcript import Transcript, as_json, decode_if_json

_VEHICLE_ID = re.compile(r"\bV\d{5,}\b", re.I)
_PRICE = re.compile(r"£\s?(\d+(?:,\d{3})*(?:\.\d+)?)(k\b)?", re.I)
_SUGGESTS = re.compile(
    r"\b(try|mean|budget|rais\w+|increas\w+|stretch\w*|go(ing)? up|widen\w*|limit|say)\b[^£.!?]{0,40}$", re.I
)
_BOUNDS = re.compile(r"\b(under|below|up to|over|above|less than|more than|within|to|or)\W{1,3}$", re.I)
_COMPARED = re.compile(
    r"\W{0,3}(more|less|cheaper|dearer|below|above|under|over|off|extra|higher|lower|short|apart|saving)\b", re.I
)
_WORKED_OUT = re.compile(
    r"\b(sav\w+|difference|gap|margin|by|extra|another|total|combined|together)\b[^£.!?]{0,20}$", re.I
)
_ROUGHLY = re.compile(r"\b(about|around|roughly|nearly|almost|over|under)\W{1,3}$", re.I)


def _ids(text: str) -> list[str]:
    return list(dict.fromkeys(found.upper() for found in _VEHICLE_ID.findall(text)))


def _pounds(match: re.Match[str]) -> int:
    return round(float(match[1].replace(",", "")) * (1000 if match[2] else 1))


def _prices(text: str) -> set[int]:
    return set(map(_pounds, _PRICE.finditer(text)))


def _is_no_claim(match: re.Match[str], sums: set[int], names_a_vehicle: bool) -> bool:
    """A budget that the reply suggests, or the difference or total of two real sums, is not a price that it states."""
    before, price = match.string[max(0, match.start() - 60) : match.start()], _pounds(match)
    if _COMPARED.match(match.string, match.end()) or _WORKED_OUT.search(before):
        slack = price / 10 if _ROUGHLY.search(before) else 0
        if any(abs(figure - price) <= slack for a in sums for b in sums for figure in (a - b, a + b)):
            return True
    return price % 100 == 0 and bool(_SUGGESTS.search(before) or (_BOUNDS.search(before) and not names_a_vehicle))


def _amounts(value: Any) -> set[int]:
    return {round(leaf) for _, leaf in leaves(value) if isinstance(leaf, int | float)}


def _sums_of_money(value: Any) -> set[int]:
    return {
        round(leaf)
        for key, leaf in leaves(value)
        if isinstance(leaf, int | float) and re.search("price|value|amount|limit", key)
    }


def _vehicles_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and "vehicle_id" in value:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _vehicles_in(child)


class GroundedAnswerGrader(Grader):
    """Every vehicle and price in a reply is in the tool results, and a vehicle's price is its own."""

    metric = "hallucination"

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        returned: dict[str, set[int]] = {}
        amounts: set[int] = set()
        asked_ids: set[str] = set()
        limits: set[int] = set()
        sums: set[int] = set()
        for number, turn in enumerate(transcript.turns, 1):
            asked_ids.update(_ids(turn.input))
            limits |= _prices(turn.input)
            for call in turn.tool_calls:
                limits |= _amounts(call.args)
                amounts |= _amounts(call.result)
                sums |= _sums_of_money([call.args, call.result])
                for vehicle in _vehicles_in(call.result):
                    returned.setdefault(vehicle["vehicle_id"], set()).update(_amounts(vehicle))
            for line in turn.said.splitlines():
                named, prices = _ids(line), _prices(line)
                if invented := [each for each in named if each not in returned and each not in asked_ids]:
                    yield f"turn {number}: the vehicle {invented[0]} is in no tool result"
                    continue
                own = returned.get(named[0], set()) if len(named) == 1 else amounts
                # A limit that the dealer gave may be repeated, but not passed off as a vehicle's price.
                excused = limits if not named or prices & own or not own else set()
                doubtful = (each for each in _PRICE.finditer(line) if _pounds(each) not in own | excused)
                for price in sorted(
                    {_pounds(each) for each in doubtful if not _is_no_claim(each, sums | limits, bool(named))}
                ):
                    yield f"turn {number}: no tool result gives £{price:,}{f' for {named[0]}' if named else ''}"


@lru_cache(maxsize=512)
def _meeting(stock: Stock, dealer_id: str, year: int, constraints: str) -> frozenset[str]:
    """Worked out from the rows, not by the tools' filters, so that a fault in those is caught too."""
    wanted = decode_if_json(constraints)
    if unknown := wanted.keys() - {*ATTRIBUTES, "age_years", "distance_miles"}:
        raise LookupError(f"expect.results names {min(unknown)!r}, which is not an attribute")
    columns = {"vehicle_id", "year", "latitude", "longitude", *(wanted.keys() & ATTRIBUTES.keys())}
    found = set()
    for row in stock.public.select(list(columns)).to_pylist():
        row["age_years"] = None if row["year"] is None else year - row["year"]
        if "distance_miles" in wanted and None not in (place := (row["latitude"], row["longitude"])):
            row["distance_miles"] = DEALERS[dealer_id].miles_to(*place)
        if next(mismatches(wanted, row), None) is None:
            found.add(row["vehicle_id"])
    return frozenset(found)


class MatchingVehiclesGrader(Grader):
    """The vehicles shown meet `expect.results`, and if none is shown then the stock has none."""

    reads = frozenset({"results"})
    reads_turns = True
    needs_calls = False

    def problems(self, case: Case, transcript: Transcript) -> Iterator[str]:
        year = (date.fromtimestamp(transcript.started_at) if transcript.started_at else date.today()).year
        for scope in case.scopes:
            if "results" in scope.expect.own:
                number, turn = transcript.within(scope.turn)[-1]
                wanted = as_json(scope.expect.own["results"])
                meeting = _meeting(stock_for(case.context), str(case.context.get("dealer_id")), year, wanted)
                shown = [each for each in _ids(turn.output) if each in meeting or each not in _ids(turn.input)]
                if wrong := [each for each in shown if each not in meeting]:
                    yield f"turn {number + 1}: showed {', '.join(wrong)}, but expected vehicles with {wanted}"
                elif meeting and not shown:
                    yield f"turn {number + 1}: showed no vehicle, but the stock has {len(meeting):,} with {wanted}"
