"""A database as a trial's state."""

import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple


class _Table(NamedTuple):
    name: str
    columns: Sequence[str]
    key: Sequence[str]
    rows: Iterable[Sequence[Any]]

    def as_state(self) -> Any:
        records = [dict(zip(self.columns, row, strict=True)) for row in self.rows]
        if not self.key:
            return records
        return {"/".join([str(record.pop(column)) for column in self.key]): record for record in records}


def _sqlite_tables(connection: sqlite3.Connection, wanted: Collection[str] | None) -> Iterator[_Table]:
    cursor = connection.cursor()
    cursor.row_factory = None
    names = cursor.execute(
        r"SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
    )
    for (name,) in names.fetchall():
        if wanted is None or name in wanted:
            key = cursor.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [name]).fetchall()
            rows = cursor.execute('SELECT * FROM "{}"'.format(name.replace('"', '""'))).fetchall()
            yield _Table(name, [each[0] for each in cursor.description], [each for (each,) in key], rows)


def _sqlalchemy_tables(connection: Any, wanted: Collection[str] | None) -> Iterator[_Table]:
    import sqlalchemy

    metadata = sqlalchemy.MetaData()
    metadata.reflect(connection)
    for name, table in metadata.tables.items():
        if wanted is None or name in wanted:
            columns, key = ([str(column.name) for column in each] for each in (table.columns, table.primary_key))
            yield _Table(str(name), columns, key, connection.execute(table.select()).all())


def _tables(database: Any, wanted: Collection[str] | None) -> list[_Table]:
    if isinstance(database, str | os.PathLike):
        if not Path(database).is_file():
            raise FileNotFoundError("there is no such SQLite file. For a database's URL, pass a SQLAlchemy engine")
        with closing(sqlite3.connect(f"{Path(database).absolute().as_uri()}?mode=ro", uri=True)) as connection:
            return _tables(connection, wanted)
    if isinstance(database, sqlite3.Connection):
        return list(_sqlite_tables(database, wanted))
    if hasattr(database, "connect"):
        with database.connect() as connection:
            return list(_sqlalchemy_tables(connection, wanted))
    return list(_sqlalchemy_tables(database.connection() if hasattr(database, "get_bind") else database, wanted))


def database_state(database: Any, tables: Collection[str] | None = None) -> dict[str, Any]:
    """`{table: {primary key: {column: value}}}`, or a list of rows for a table that has no key.

    `database` is a SQLite file or connection, or a SQLAlchemy engine, connection or session. The parts of a compound
    key are joined by `/`.
    """
    state = {table.name: table.as_state() for table in _tables(database, tables)}
    if missing := set(tables or ()) - state.keys():
        raise LookupError(f"the database has no table {min(missing)!r}")
    return state
