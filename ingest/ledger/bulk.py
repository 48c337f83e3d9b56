"""Passes many values to Postgres at once. The ORM is five times slower at this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import psycopg
from django.db import connection

_COPY_HEADER, _COPY_TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
_SENT_BYTES = 2**15


def array(values: Iterable[object]) -> str:
    """An array literal of numbers or hex ids, which is far quicker than adapting each element."""
    return "{" + ",".join(map(str, values)) + "}"


def id_array(ids: Iterable[bytes]) -> str:
    return array(map(bytes.hex, ids))


def execute_bound(statement: str, values: Sequence[object]) -> None:
    """Sends the values apart from the statement. Django would write bytes into it as hex, for Postgres to scan."""
    with connection.cursor() as cursor, connection.wrap_database_errors, psycopg.Cursor(cursor.connection) as bound:
        bound.execute(statement, values)


@contextmanager
def copying(table: str, columns: Iterable[str]) -> Iterator[Callable[[bytes], None]]:
    """Gives a function that takes rows in the binary format. Postgres stores them while the block goes on."""
    statement = f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT binary)"
    with connection.wrap_database_errors, connection.cursor() as cursor, cursor.copy(statement) as copy:
        buffer = bytearray(_COPY_HEADER)

        def write(rows: bytes) -> None:
            buffer.extend(rows)
            if len(buffer) > _SENT_BYTES:
                copy.write(bytes(buffer))
                buffer.clear()

        yield write
        copy.write(bytes(buffer) + _COPY_TRAILER)
