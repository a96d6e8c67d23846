"""Reads one pinned version of the index."""

import threading
from functools import lru_cache
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from eval_pipeline.common.errors import InfrastructureError, InputError, describe
from eval_pipeline.common.once import built_once
from eval_pipeline.dealer_search.attributes import ATTRIBUTES, BIDS, SUMMARY
from eval_pipeline.dealer_search.embedding import MODEL_IDS, embed

TABLE = "vehicles"
INDEX_KEY = "vehicle_index"
_opening = threading.Lock()


def connect(uri: str) -> Any:
    import lancedb

    return lancedb.connect(uri)


class IndexVersion(BaseModel, frozen=True):
    uri: str
    version: int
    as_of: float
    embedding: str
    region: str | None = None

    def open(self) -> Any:
        try:
            return connect(self.uri).open_table(TABLE, version=self.version)
        except Exception as error:
            raise InfrastructureError(f"Cannot open version {self.version} of {self.uri}: {describe(error)}") from error


class Stock:
    def __init__(self, pinned: IndexVersion) -> None:
        self.pinned = pinned
        self._table = pinned.open()

    @built_once
    def public(self) -> pa.Table:
        """Every attribute of every vehicle, and no bids."""
        return self.select(None, list(ATTRIBUTES))

    def select(self, condition: str | None, columns: list[str]) -> pa.Table:
        query = self._table.search().select(columns).limit(None)
        return (query.where(condition) if condition else query).to_arrow()

    def vehicle(self, vehicle_id: str) -> dict[str, Any] | None:
        from lancedb.expr import col

        rows = self.select((col("vehicle_id") == vehicle_id).to_sql(), [*ATTRIBUTES, BIDS]).to_pylist()
        return rows[0] if rows else None

    def most_like(self, text: str, condition: str | None, limit: int, embedding: str) -> list[dict[str, Any]]:
        if embedding != self.pinned.embedding:
            raise InputError(
                f"The index was embedded by {MODEL_IDS[self.pinned.embedding]}, so it cannot be searched with "
                f"{MODEL_IDS.get(embedding, embedding)}. Use one model for both."
            )
        [vector] = embed([text], embedding, self.pinned.region)
        # Quotes would make a phrase query, which this index does not hold positions for.
        query = self._table.search(query_type="hybrid").vector(vector).text(text.replace('"', " ")).limit(limit)
        rows = (query.where(condition, prefilter=True) if condition else query).to_arrow()
        return list(rows.select(SUMMARY).to_pylist())


_open_stock = lru_cache(maxsize=4)(Stock)


def stock_for(context: dict[str, Any]) -> Stock:
    if INDEX_KEY not in context:
        raise InputError("The dealer search example needs stock. Add `inventory: {}` to the config.")
    with _opening:
        return _open_stock(IndexVersion(**context[INDEX_KEY]))
