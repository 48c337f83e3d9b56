"""Checks and rebuilds the rollups. A trigger, made in a migration, keeps them equal to the requests."""

from datetime import datetime

from django.db import connection

from ingest.ledger.kinds import with_kind
from ingest.ledger.lock import ledger_write
from ingest.ledger.models import RollupZone
from ingest.records import TOKEN_CLASSES

PERSON_DAY_KEY = "user_id, former_user_id, place_id, col, priced_by, reason"
KEY = f"{PERSON_DAY_KEY}, agent, provider, model, card_id, tag_set_id"
MODEL_DAY_KEY = "user_id, former_user_id, col, priced_by, reason, agent, provider, model, card_id"
AMOUNTS = ("requests", *TOKEN_CLASSES, "cost_usd", "list_value_usd")
SUMS = ", ".join(f"coalesce(sum({name}), 0)" for name in AMOUNTS)
QUARTER = "date_bin('15 minutes', occurred_at, timestamptz '2000-01-01 00:00Z')"
ZONE = "coalesce((SELECT name FROM ledger_rollupzone), 'UTC')"
DAY = f"(occurred_at AT TIME ZONE {ZONE})::date"
REQUESTS = with_kind("ledger_request")
QUARTER_HOURS = "ledger_quarterhourrollup"

# Each rollup's key columns, and how a request gives them.
ROLLUPS = {
    QUARTER_HOURS: (f"occurred_at, session_id, branch, {KEY}", f"{QUARTER}, session_id, branch, {KEY}"),
    "ledger_dayrollup": (f"day, {KEY}", f"{DAY}, {KEY}"),
    "ledger_modeldayrollup": (f"day, {MODEL_DAY_KEY}", f"{DAY}, {MODEL_DAY_KEY}"),
    "ledger_persondayrollup": (f"day, valued, {PERSON_DAY_KEY}", f"{DAY}, card_id IS NOT NULL, {PERSON_DAY_KEY}"),
}


def _columns(table: str) -> str:
    return f"{ROLLUPS[table][0]}, {', '.join(AMOUNTS)}, entries"


def _summed(table: str, source: str = REQUESTS, entries: str = "count(*)") -> str:
    key = ROLLUPS[table][1]
    return f"SELECT {key}, {SUMS}, {entries} FROM {source} GROUP BY {key}"


def rollup_zone() -> str:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {ZONE}")
        return cursor.fetchone()[0]


def set_zone(name: str) -> None:
    """Sum the days again in another time zone.

    A name that Postgres lacks, or reads as a fixed offset, leaves them in UTC; reports then use the finer rollup.
    """
    with ledger_write(), connection.cursor() as cursor:
        cursor.execute(
            "SELECT name FROM pg_timezone_names WHERE name = %s EXCEPT SELECT abbrev FROM pg_timezone_abbrevs", [name]
        )
        name = name if cursor.fetchone() else "UTC"
        if name != rollup_zone():
            RollupZone.objects.update_or_create(pk=1, defaults={"name": name})
            _refill_days()


def rebuild() -> None:
    with ledger_write():
        _refill(QUARTER_HOURS, REQUESTS, "count(*)")
        _refill_days()


def refill_quarter_hours(user_id: int, start: datetime, end: datetime) -> int:
    """Sum one person's requests again between two quarter hours, under their lock. Returns how many there are."""
    where = "WHERE user_id = %(user)s AND occurred_at >= %(start)s AND occurred_at < %(end)s"
    values: dict[str, int | datetime] = {"user": user_id, "start": start, "end": end}
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {QUARTER_HOURS} {where}", values)
        cursor.execute(
            f"""WITH added AS (
                INSERT INTO {QUARTER_HOURS} ({_columns(QUARTER_HOURS)})
                {_summed(QUARTER_HOURS, f"{REQUESTS} {where}")} RETURNING entries
            ) SELECT coalesce(sum(entries), 0)::bigint FROM added""",
            values,
        )
        return cursor.fetchone()[0]


def verify() -> dict[str, int]:
    """For each rollup, how many rows are wrong, missing or left over. Safe beside writers: it reads one moment."""
    differences = {}
    with connection.cursor() as cursor:
        for table in ROLLUPS:
            cursor.execute(
                f"""WITH stored AS (SELECT {_columns(table)} FROM {table}), wanted AS ({_summed(table)})
                SELECT count(*)
                FROM ((TABLE stored EXCEPT TABLE wanted) UNION ALL (TABLE wanted EXCEPT TABLE stored)) d"""
            )
            differences[table] = cursor.fetchone()[0]
    return differences


def _refill_days() -> None:
    for table in ROLLUPS.keys() - {QUARTER_HOURS}:
        _refill(table, QUARTER_HOURS, "sum(entries)")


def _refill(table: str, source: str, entries: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table}")  # Not TRUNCATE, which would block reports meanwhile.
        cursor.execute(f"INSERT INTO {table} ({_columns(table)}) {_summed(table, source, entries)}")
