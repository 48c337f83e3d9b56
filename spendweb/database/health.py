"""Whether Postgres could store an upload now."""

from django.db import Error, connection, transaction


def accepts_writes() -> bool:
    """Reads still work on a full disk or a read-only server, so this writes 256 kB to a table that is emptied again."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMPORARY TABLE IF NOT EXISTS health_check (filler text) ON COMMIT DELETE ROWS")
            cursor.execute("INSERT INTO health_check SELECT repeat('x', 1000) FROM generate_series(1, 256)")
    except Error:
        return False
    return True
