"""Splits the two largest tables into partitions, so that Postgres can vacuum and reindex them piece by piece.

They are split by the hash of their primary key. The key then stays unique, and no partition ever has to be added.
"""

from django.db import connection

from ingest.ledger.linked import FIRST
from ingest.ledger.lock import ledger_write
from ingest.ledger.tables import COUNTED

KEYS = {COUNTED: "id", FIRST: "hash"}
# The statements that give a table its primary key, its other indexes and its triggers again.
DEFINITIONS = """
SELECT format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE conrelid = %(table)s::regclass AND contype = 'p'
UNION ALL SELECT replace(pg_get_indexdef(indexrelid), ' ON ONLY ', ' ON ')
FROM pg_index WHERE indrelid = %(table)s::regclass AND NOT indisprimary
UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = %(table)s::regclass AND NOT tgisinternal
"""


def partition(count: int) -> None:
    """It copies both tables in one transaction. Nothing can read or write them meanwhile."""
    with ledger_write(), connection.cursor() as cursor:
        for table, key in KEYS.items():
            cursor.execute(f"LOCK {table}")
            definitions = [statement for (statement,) in cursor.execute(DEFINITIONS, {"table": table}).fetchall()]
            cursor.execute(f"CREATE TABLE partitioned (LIKE {table} INCLUDING DEFAULTS) PARTITION BY HASH ({key})")
            for number in range(count):
                bounds = f"FOR VALUES WITH (MODULUS {count:d}, REMAINDER {number})"
                cursor.execute(f"CREATE TABLE partitioned_{number} PARTITION OF partitioned {bounds}")
            cursor.execute(f"INSERT INTO partitioned TABLE {table}; DROP TABLE {table}")
            cursor.execute(f"ALTER TABLE partitioned RENAME TO {table}")
            for number in range(count):
                cursor.execute(f"ALTER TABLE partitioned_{number} RENAME TO {table}_{number}")
            for statement in (*definitions, f"ANALYZE {table}"):
                cursor.execute(statement)


def analyse_partitioned() -> None:
    """Autovacuum keeps the statistics of each partition, but not those of their table."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT relname FROM pg_class WHERE oid = ANY(%s::regclass[]) AND relkind = 'p'", [list(KEYS)])
        for (table,) in cursor.fetchall():
            cursor.execute(f"ANALYZE {table}")
