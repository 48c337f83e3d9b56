"""Reads an agent's SQLite database, which may be in use. It also holds text and credentials, which are not read."""

import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ingest.sources.decoding import RowReader, Unreadable
from ingest.sources.drift import DriftKind
from ingest.sources.format_checks import note_unknown
from ingest.sources.parts import Refused, Skipped

T = TypeVar("T")

BUSY_SECONDS = 10
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
_USAGE_TABLE = re.compile(r"message|usage|ledger|token|cost|(^|_)v\d+$", re.I)
_USAGE_COLUMN = re.compile(r"tokens|usage|cost|^data$", re.I)


def with_log(path: Path) -> tuple[Path, ...]:
    """A database and its write-ahead log, which has the latest rows."""
    return path, path.with_name(f"{path.name}-wal")


class Database:
    def __init__(self, connection: sqlite3.Connection, agent: str, skipped: Skipped) -> None:
        self.execute = connection.execute
        self.tables = {name for (name,) in connection.execute(_TABLES)}
        self._agent, self._skipped = agent, skipped

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.execute("SELECT name FROM pragma_table_info(?)", (table,))]

    def select(self, table: str, columns: Collection[str], order: str = "rowid") -> Iterator[dict[str, Any]]:
        """The rows of a table with those of the columns that this release has. An absent table has no rows."""
        if present := [name for name in self.columns(table) if name in columns]:
            for values in self.execute(f"SELECT {', '.join(present)} FROM {table} ORDER BY {order}"):
                yield dict(zip(present, values, strict=True))

    def convert(self, values: dict[str, Any], reader: RowReader[T]) -> T | None:
        """None for a row that does not fit, which is reported."""
        try:
            return reader.one(msgspec.json.encode({name: each for name, each in values.items() if each is not None}))
        except Unreadable as reason:
            self._skipped.add(str(reason))
            return None

    def check_tables(self, known: Collection[str]) -> None:
        """Reports each unknown table that has rows and may hold usage. Agents add many tables for other things."""
        for table in sorted(self.tables.difference(known)):
            may_hold_usage = _USAGE_TABLE.search(table) or any(map(_USAGE_COLUMN.search, self.columns(table)))
            if may_hold_usage and self.execute(f"SELECT 1 FROM {_quoted(table)} LIMIT 1").fetchone():
                note_unknown(self._agent, DriftKind.TABLE, table, self._skipped)

    def check_count_columns(self, table: str, known: Collection[str]) -> None:
        for column in self.columns(table):
            is_unknown_count = column.endswith("tokens") and column not in known
            if is_unknown_count and self.execute(f"SELECT 1 FROM {table} WHERE {_quoted(column)} > 0").fetchone():
                note_unknown(self._agent, DriftKind.COUNT_FIELD, column, self._skipped)


@contextmanager
def opened(path: Path, agent: str, skipped: Skipped) -> Iterator[Database]:
    """Raises Refused."""
    try:
        with closing(_connect(path)) as connection:
            yield Database(connection, agent, skipped)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorname", "error")
        if code == "SQLITE_ERROR":  # A table or a column that the reader needs is gone.
            note_unknown(agent, DriftKind.VERSION, path.name, skipped)
        raise Refused(f"The database cannot be read ({code}).") from None


def _connect(path: Path) -> sqlite3.Connection:
    """Read-only and with SQLite's own locks, so that it sees the write-ahead log and never disturbs the agent."""
    address = f"{path.absolute().as_uri()}?mode=ro"
    connection = sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS)
    try:
        connection.execute(_TABLES).fetchall()
    except sqlite3.Error as error:
        connection.close()
        # In a read-only folder SQLite cannot create its lock file. Without a log, nobody has the database open.
        cannot_lock = error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN"))
        if not cannot_lock or with_log(path)[-1].exists():
            raise
        connection = sqlite3.connect(f"{address}&immutable=1", uri=True)
    connection.text_factory = lambda text: text.decode(errors="replace")
    return connection


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
