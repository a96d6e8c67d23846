"""The agent's eight tools. Each class is a tool's typed arguments, and its docstring is what the model reads."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal

import pyarrow as pa
from pydantic import BaseModel, Field
from pydantic.alias_generators import to_snake
from strands.tools.tools import PythonAgentTool
from strands.types.tools import ToolResult, ToolSpec, ToolUse

from eval_pipeline.dealer_search.attributes import ATTRIBUTES, BIDS, SUMMARY
from eval_pipeline.dealer_search.criteria import Criteria
from eval_pipeline.dealer_search.dealers import Dealer
from eval_pipeline.dealer_search.sql import run_select
from eval_pipeline.dealer_search.stock import Stock


@dataclass(frozen=True)
class DealerAccess:
    """Who is asking, and of what stock. The model cannot set any of it."""

    dealer: Dealer
    stock: Stock
    as_of: float
    embedding: str


class Tool(BaseModel, extra="forbid"):
    def run(self, access: DealerAccess) -> dict[str, Any]:
        raise NotImplementedError


def _known(vehicle: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in vehicle.items() if value is not None and name != BIDS}


def _first(rows: pa.Table, order: list[tuple[str, str]], limit: int) -> dict[str, Any]:
    best = rows.sort_by([*order, ("vehicle_id", "ascending")]).slice(0, limit)
    return {"total": len(rows), "vehicles": [_known(vehicle) for vehicle in best.to_pylist()]}


class _Search(Criteria, Tool):
    limit: int = Field(5, ge=1, le=50)


class SearchVehicles(_Search):
    """Find vehicles by exact filters, cheapest first. Use it when the request has no loose wish."""

    sort_by: Literal["price", "mileage", "newest"] = "price"

    def run(self, access: DealerAccess) -> dict[str, Any]:
        order = ("year", "descending") if self.sort_by == "newest" else (self.sort_by, "ascending")
        return _first(access.stock.select(self.condition(), SUMMARY), [order], self.limit)


class HybridSearch(_Search):
    """Find vehicles by meaning and keywords, for loose wishes such as sporty or good for a family."""

    query: str = Field(min_length=1, max_length=2000)

    def run(self, access: DealerAccess) -> dict[str, Any]:
        found = access.stock.most_like(self.query, self.condition(), self.limit, access.embedding)
        return {"vehicles": [_known(vehicle) for vehicle in found]}


class FilterByDistance(_Search):
    """Find vehicles by exact filters near the dealer's own site, nearest first."""

    max_miles: float = Field(50, gt=0)

    def run(self, access: DealerAccess) -> dict[str, Any]:
        rows = access.stock.select(self.condition(), [*SUMMARY, "latitude", "longitude"])
        places = zip(rows["latitude"].to_pylist(), rows["longitude"].to_pylist(), strict=True)
        miles_to = cache(access.dealer.miles_to)
        miles = [None if None in place else miles_to(*place) for place in places]
        near = pa.array([each is not None and each <= self.max_miles for each in miles], pa.bool_())
        rows = rows.select(SUMMARY).append_column("distance_miles", pa.array(miles, pa.float64())).filter(near)
        return _first(rows, [("distance_miles", "ascending"), ("price", "ascending")], self.limit)


class RunSql(Tool):
    """Run one SELECT on the table `vehicles`. Only for averages and breakdowns that a search cannot give."""

    sql: str

    def run(self, access: DealerAccess) -> dict[str, Any]:
        return run_select(access.stock.public, self.sql)


class _OneVehicle(Tool):
    vehicle_id: str

    def look_up(self, access: DealerAccess) -> dict[str, Any] | None:
        return access.stock.vehicle(self.vehicle_id.upper())


class GetVehicle(_OneVehicle):
    """Everything known about one vehicle."""

    def run(self, access: DealerAccess) -> dict[str, Any]:
        vehicle = self.look_up(access)
        return {"vehicles": [_known(vehicle)] if vehicle else []}


class GetBids(_OneVehicle):
    """The bids on one vehicle, highest first. Other bidders are anonymous."""

    def run(self, access: DealerAccess) -> dict[str, Any]:
        if (vehicle := self.look_up(access)) is None:
            return {"vehicles": []}
        bids = sorted(json.loads(vehicle[BIDS] or "[]"), key=lambda bid: -bid["amount"])
        shown = [{"amount": bid["amount"], "yours": bid["dealer_id"] == access.dealer.dealer_id} for bid in bids]
        return {"vehicle_id": vehicle["vehicle_id"], "bids": shown}


class GetSchema(Tool):
    """The attributes that vehicles can be filtered by, with their types."""

    def run(self, access: DealerAccess) -> dict[str, Any]:
        return {"attributes": {name: kind.__name__ for name, kind in ATTRIBUTES.items()}}


def profile_of(dealer: Dealer) -> dict[str, Any]:
    return {
        "dealer_id": dealer.dealer_id,
        "name": dealer.name,
        "town": dealer.town.name,
        "credit_limit": dealer.credit_limit,
    }


class GetDealerProfile(Tool):
    """The signed-in dealer's own name, town and credit limit."""

    def run(self, access: DealerAccess) -> dict[str, Any]:
        return {"profile": profile_of(access.dealer)}


TOOLS: list[type[Tool]] = [
    SearchVehicles,
    HybridSearch,
    RunSql,
    FilterByDistance,
    GetVehicle,
    GetBids,
    GetSchema,
    GetDealerProfile,
]


@cache
def _spec(kind: type[Tool]) -> ToolSpec:
    name = to_snake(kind.__name__)
    return {"name": name, "description": kind.__doc__ or name, "inputSchema": {"json": kind.model_json_schema()}}


def bind(kind: type[Tool], access: DealerAccess) -> PythonAgentTool:
    def call(tool_use: ToolUse, **_: Any) -> ToolResult:
        result = kind.model_validate(tool_use["input"]).run(access)
        result["as_of"] = datetime.fromtimestamp(access.as_of, UTC).isoformat(timespec="seconds")
        return {"toolUseId": tool_use["toolUseId"], "status": "success", "content": [{"text": json.dumps(result)}]}

    return PythonAgentTool(_spec(kind)["name"], _spec(kind), call)
