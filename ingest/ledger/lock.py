"""A lock for each person, so that different people's usage is written at the same time."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from django.db import DatabaseError, connection, transaction
from psycopg import errors

PERSON_LOCKS = 0x53505750  # With a person's id.
LEDGER_LOCK = (0x5350574C, 0)  # Writers share it; a change to the whole ledger takes it alone.
MAX_TRIES = 8

Result = TypeVar("Result")


class PeopleBusy(Exception):
    """A write found that it needs more people's locks, and cannot wait for them without risking a deadlock."""

    def __init__(self, user_ids: set[int]) -> None:
        self.user_ids = user_ids


@contextmanager
def ledger_write() -> Iterator[None]:
    """A transaction in which nobody else writes usage. It stops all uploads from being counted, so keep it short."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s, %s)", LEDGER_LOCK)
        yield


@contextmanager
def lock_people(user_ids: Iterable[int]) -> Iterator[None]:
    """A transaction in which nobody else writes these people's usage. Read prices and billing rules inside it."""
    locks = [f"pg_advisory_xact_lock({PERSON_LOCKS}, {pk:d})" for pk in sorted(set(user_ids))]
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join([*locks, 'pg_advisory_xact_lock_shared(%s, %s)'])}", LEDGER_LOCK)
        yield


def also_lock(user_ids: set[int]) -> None:
    """Take more people's locks inside `write_for`, which starts again if any of them is busy."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT bool_and(pg_try_advisory_xact_lock(%s, id)) FROM unnest(%s::int[]) id",
            [PERSON_LOCKS, list(user_ids)],
        )
        if cursor.fetchone()[0] is False:
            raise PeopleBusy(user_ids)


def write_for(user_ids: Iterable[int], work: Callable[[], Result]) -> Result:
    """Do the work under these people's locks. It starts again where it met another writer, so it must be repeatable."""
    people, tries = set(user_ids), 0
    while True:
        try:
            with lock_people(people):
                return work()
        except PeopleBusy as busy:
            people |= busy.user_ids
        except DatabaseError as error:
            # Another person's writer stored the same key first. The next try sees that request.
            lost_a_race = isinstance(error.__cause__, errors.UniqueViolation | errors.DeadlockDetected)
            if not lost_a_race or (tries := tries + 1) == MAX_TRIES:
                raise


@contextmanager
def only_worker(lock: int) -> Iterator[bool]:
    """Whether no other worker is at the work that this number stands for. A crash frees it too."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(%s)", [lock])
        is_only = cursor.fetchone()[0]
    try:
        yield is_only
    finally:
        if is_only:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [lock])


def wait_for_writers() -> None:
    """Return when every write that is under way has ended, without holding up those that start meanwhile."""
    writers = """SELECT virtualtransaction FROM pg_locks
        WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (%s, %s, 2) AND pid <> pg_backend_pid()
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    with connection.cursor() as cursor:
        cursor.execute(writers, LEDGER_LOCK)
        under_way = set(cursor.fetchall())
        while under_way:
            time.sleep(0.02)
            cursor.execute(writers, LEDGER_LOCK)
            under_way &= set(cursor.fetchall())
