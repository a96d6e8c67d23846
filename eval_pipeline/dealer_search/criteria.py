"""Typed search filters, and the LanceDB condition that they make."""

import operator
from collections.abc import Iterator
from datetime import date
from functools import reduce
from typing import Any, Literal

from pydantic import BaseModel, Field

from eval_pipeline.dealer_search.attributes import ATTRIBUTES

_COMPARISONS = {"=": operator.eq, "!=": operator.ne, "<=": operator.le, ">=": operator.ge}


class Filter(BaseModel, extra="forbid"):
    attribute: str = Field(description="Any attribute that get_schema lists.")
    op: Literal["=", "!=", "<=", ">="] = "="
    value: bool | int | float | str


def _comparison(attribute: str, op: str, value: Any) -> Any:
    from lancedb.expr import col

    kind = ATTRIBUTES.get(attribute)
    if kind is None:
        raise ValueError(f"there is no attribute {attribute!r}; get_schema lists them")
    if isinstance(value, str) != (kind is str) or isinstance(value, bool) != (kind is bool):
        raise ValueError(f"{attribute} takes a value of type {kind.__name__}")
    if kind is str:
        return _COMPARISONS[op](col(attribute).lower(), value.lower())
    return _COMPARISONS[op](col(attribute), value)


class Criteria(BaseModel, extra="forbid"):
    make: str | None = Field(None, description="In full, such as Volkswagen.")
    model: str | None = None
    body_type: str | None = Field(None, description="hatchback, saloon, estate, suv, mpv, coupe, convertible or pickup")
    fuel_type: str | list[str] | None = Field(None, description="petrol, diesel, hybrid or electric, or a list")
    transmission: str | None = Field(None, description="manual or automatic")
    min_price: int | None = Field(None, description="In pounds, inclusive.")
    max_price: int | None = None
    min_age_years: int | None = None
    max_age_years: int | None = None
    max_mileage: int | None = None
    condition_grade: int | None = Field(None, description="1 is the best and 5 the worst.")
    filters: list[Filter] = Field([], description="Conditions on any other attribute.")

    def _parts(self) -> Iterator[Any]:
        for name in ("make", "model", "body_type", "fuel_type", "transmission", "condition_grade"):
            if (wanted := getattr(self, name)) not in (None, []):
                choices = wanted if isinstance(wanted, list) else [wanted]
                yield reduce(operator.or_, (_comparison(name, "=", choice) for choice in choices))
        year = date.today().year
        bounds = [
            ("price", ">=", self.min_price),
            ("price", "<=", self.max_price),
            ("mileage", "<=", self.max_mileage),
            ("year", "<=", None if self.min_age_years is None else year - self.min_age_years),
            ("year", ">=", None if self.max_age_years is None else year - self.max_age_years),
            *((each.attribute, each.op, each.value) for each in self.filters),
        ]
        yield from (_comparison(*bound) for bound in bounds if bound[2] is not None)

    def condition(self) -> str | None:
        """Built from expressions, so that a dealer's words can only ever be a value."""
        parts = list(self._parts())
        return reduce(operator.and_, parts).to_sql() if parts else None
