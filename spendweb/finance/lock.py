"""Imports and closings are rare, so they take turns."""

from django.db import connection


def lock_month_end() -> None:
    """Held until the caller's transaction ends."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(hashtextextended('spendweb.finance', 0))")
