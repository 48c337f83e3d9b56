"""Chooses the server for a report. The replica is used only when it has all that the primary has committed."""

import time
from contextlib import suppress

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper

REPLICA = "replica"
PAUSES_SECONDS = (0, 0.002, 0.005, 0.02)  # A healthy replica is a few milliseconds behind a busy primary.


def for_reading() -> BaseDatabaseWrapper:
    """A connection that sees everything that was committed before this call."""
    primary = connections[DEFAULT_DB_ALIAS]
    if REPLICA not in settings.DATABASES or primary.in_atomic_block:  # The replica lacks what is not committed yet.
        return primary
    with primary.cursor() as cursor:
        cursor.execute("SELECT pg_current_wal_flush_lsn()")
        (position,) = cursor.fetchone()
    with suppress(Error), connections[REPLICA].cursor() as cursor:
        for pause in PAUSES_SECONDS:
            time.sleep(pause)
            cursor.execute("SELECT pg_is_in_recovery() AND pg_last_wal_replay_lsn() >= %s", [position])
            if cursor.fetchone()[0]:
                return connections[REPLICA]
    return primary
