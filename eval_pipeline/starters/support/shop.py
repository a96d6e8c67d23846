"""A small shop: its database, the agent's tools, and a fresh copy of it for each trial."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from eval_pipeline.world import database_state, stubbable


def query(db: str, sql: str, *values: Any) -> list[dict[str, Any]]:
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql, values)]


@contextmanager
def fresh_shop(setup: dict[str, Any], context: dict[str, Any]) -> Iterator[Callable[[], Any]]:
    """Entered once for each trial. `setup` is the case's, and the agent never sees it."""
    with tempfile.TemporaryDirectory() as folder:
        context["db"] = db = f"{folder}/shop.db"
        query(db, "CREATE TABLE orders (id TEXT PRIMARY KEY, status TEXT, total INTEGER)")
        for order_id, status in ({"A1001": "shipped", "A1002": "processing"} | setup.get("orders", {})).items():
            query(db, "INSERT INTO orders VALUES (?, ?, 60)", order_id, status)
        yield lambda: database_state(db)


@stubbable  # lets a case make this tool fail
def get_order(db: str, order_id: str) -> dict[str, Any]:
    found = query(db, "SELECT * FROM orders WHERE id = ?", order_id)
    return found[0] if found else {"error": "no such order"}


@stubbable
def cancel_order(db: str, order_id: str) -> dict[str, Any]:
    return query(db, "UPDATE orders SET status = 'cancelled' WHERE id = ? RETURNING *", order_id)[0]
