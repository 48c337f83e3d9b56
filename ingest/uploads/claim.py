"""Chooses a worker's next chunks. A claim is a lock on their people, so it ends the moment that the worker dies."""

import random
from collections import defaultdict
from typing import Any, NamedTuple

from django.db import OperationalError, connection, transaction
from psycopg import errors

from ingest.ledger.lock import PERSON_LOCKS
from ingest.uploads.store import CHUNK_BYTES

BATCH_CHUNKS = 500
LARGE_BYTES = CHUNK_BYTES // 4
SUSPECT_ATTEMPTS = 2  # A chunk that was in this many unfinished batches may be what stops them, so it goes alone.
CHUNK_LOCKS = 0x53504348  # With a chunk's id.
LONGEST_WAIT = "2s"  # For the worker before. Other people's uploads may arrive meanwhile.

# While another person's usage is being merged into theirs, a person's own uploads wait.
NOT_MERGING = """user_id NOT IN (
    SELECT (arguments->>'into')::bigint FROM ledger_job WHERE kind = 'merge' AND position <> '{}' AND error = ''
)"""
# It steps through the index from one person to the next, so a backlog costs it nothing.
OLDEST_OF_EACH = f"""
WITH RECURSIVE oldest AS (
    (SELECT user_id, id, size, attempts FROM uploads_uploadchunk WHERE state = 'waiting' ORDER BY user_id, id LIMIT 1)
    UNION ALL
    SELECT next.* FROM oldest, LATERAL (
        SELECT user_id, id, size, attempts FROM uploads_uploadchunk
        WHERE state = 'waiting' AND user_id > oldest.user_id ORDER BY user_id, id LIMIT 1
    ) next
)
SELECT * FROM oldest WHERE {NOT_MERGING}
"""
LOCK = "SELECT id FROM unnest(%s::int[]) id WHERE pg_try_advisory_lock(%s, id)"
UNLOCK = "SELECT pg_advisory_unlock(%s, id) FROM unnest(%s::int[]) id"
WAIT_FOR_CHUNKS = f"""
SET LOCAL lock_timeout = %s; SELECT pg_advisory_xact_lock({CHUNK_LOCKS}, id) FROM unnest(%s::int[]) id
"""
WAIT_FOR_PERSON = f"SELECT pg_advisory_lock({PERSON_LOCKS}, %s)"
QUEUES = f"""
SELECT queue.* FROM unnest(%s::int8[]) person, LATERAL (
    SELECT user_id, id, size, attempts FROM uploads_uploadchunk
    WHERE state = 'waiting' AND user_id = person ORDER BY user_id, id LIMIT %s
) queue WHERE {NOT_MERGING}
"""


class Waiting(NamedTuple):
    user_id: int
    id: int
    size: int
    attempts: int


class Claim:
    """Many small chunks, or one large one. Each person's are in order of arrival.

    A large chunk has a lock of its own too, so that a worker can reserve it and read it before its turn has come.
    """

    def __init__(self) -> None:
        self.chunks: list[Waiting] = []
        self._people: list[int] = []
        self._large: list[Waiting] = []  # Each the oldest of its person.
        self._reserved: Waiting | None = None

    def take(self, *, prefer_large: bool) -> None:
        oldest = sorted(map(Waiting._make, _run(OLDEST_OF_EACH)), key=lambda chunk: chunk.id)
        small = [chunk.user_id for chunk in oldest if not _goes_alone(chunk)][:BATCH_CHUNKS]
        self._large = list(filter(_goes_alone, oldest))
        random.shuffle(self._large)  # So that no backfill waits for the end of another.
        if not prefer_large and self._take_of(small):
            return
        for chunk in self._large:
            if self._reserve(chunk) and self._take_of([chunk.user_id]):
                return
            self.release()
        if prefer_large:
            self._take_of(small)

    def reserve_next(self) -> Waiting | None:
        """Where `take` found everyone busy: the large chunk that follows one which another worker has."""
        for chunk in _queues([each.user_id for each in self._large[:1]], 2)[1:]:
            if chunk.size >= LARGE_BYTES and not chunk.attempts and self._reserve(chunk):
                return chunk
        return None

    def take_in_turn(self, reserved: Waiting) -> None:
        """Wait for the worker before, and then take that person's oldest chunks."""
        earlier = [chunk.id % 2**31 for chunk in _queues([reserved.user_id], 1) if chunk.id < reserved.id]
        try:
            with transaction.atomic():
                _run(WAIT_FOR_CHUNKS, LONGEST_WAIT, earlier)
                _run(WAIT_FOR_PERSON, reserved.user_id)
        except OperationalError as error:
            if not isinstance(error.__cause__, errors.LockNotAvailable):
                raise
        else:
            self._people = [reserved.user_id]
            self.chunks = _batch(_queues(self._people, BATCH_CHUNKS))

    def release_people(self) -> None:
        if self._people:
            people, self._people = self._people, []
            _run(UNLOCK, PERSON_LOCKS, people)

    def release(self) -> None:
        self.release_people()
        if self._reserved:
            chunk, self._reserved = self._reserved, None
            _run(UNLOCK, CHUNK_LOCKS, [chunk.id % 2**31])

    def _reserve(self, chunk: Waiting) -> bool:
        self._reserved = chunk if _run(LOCK, [chunk.id % 2**31], CHUNK_LOCKS) else None
        return self._reserved is not None

    def _take_of(self, user_ids: list[int]) -> bool:
        self._people = [pk for (pk,) in _run(LOCK, user_ids, PERSON_LOCKS)] if user_ids else []
        self.chunks = _batch(_queues(self._people, BATCH_CHUNKS // (len(self._people) or 1)))
        if not self.chunks:
            self.release_people()
        return bool(self.chunks)

    @property
    def is_large(self) -> bool:
        return any(map(_goes_alone, self.chunks))


def _run(statement: str, *values: Any) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


def _queues(user_ids: list[int], most_each: int) -> list[Waiting]:
    return list(map(Waiting._make, _run(QUEUES, user_ids, most_each))) if user_ids else []


def _goes_alone(chunk: Waiting) -> bool:
    return chunk.size >= LARGE_BYTES or chunk.attempts >= SUSPECT_ATTEMPTS


def _batch(waiting: list[Waiting]) -> list[Waiting]:
    """Each person's first chunk comes before anyone's second."""
    turns: list[tuple[int, int, Waiting]] = []
    taken, stopped = defaultdict[int, int](int), set[int]()
    for chunk in waiting:
        if _goes_alone(chunk):
            stopped.add(chunk.user_id)
        elif chunk.user_id not in stopped:
            taken[chunk.user_id] += 1
            turns.append((taken[chunk.user_id], chunk.id, chunk))
    batch, size = [], 0
    for _, _, chunk in sorted(turns):
        if size < CHUNK_BYTES:
            batch.append(chunk)
            size += chunk.size
    return batch or waiting[:1]
