"""Read-only SQL over the stock, with no way out to files or the network."""

import threading
from typing import Any

import duckdb
import pyarrow as pa
from pydantic_core import to_jsonable_python

MOST_ROWS = 50
_SECONDS = 5
_SEALED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "512MB",
    "temp_directory": "",
    "threads": 1,
    "lock_configuration": True,
}


def run_select(vehicles: pa.Table, sql: str) -> dict[str, Any]:
    with duckdb.connect(config=_SEALED) as database:
        statements = database.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise ValueError("only one SELECT statement is allowed")
        database.register("vehicles", vehicles)
        deadline = threading.Timer(_SECONDS, database.interrupt)
        deadline.start()
        try:
            cursor = database.execute(sql)
            rows = cursor.fetchmany(MOST_ROWS + 1)
        finally:
            deadline.cancel()
        names = [column[0] for column in cursor.description]
    shown = [dict(zip(names, row, strict=True)) for row in rows[:MOST_ROWS]]
    return {"rows": to_jsonable_python(shown, fallback=str), "truncated": len(rows) > MOST_ROWS}
