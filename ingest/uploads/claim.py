"""Chooses a worker's next chunks. A claim is a lock on their people, so it ends the moment that the worker dies."""

import random
from collections import defaultdict
from typing import NamedTuple

from django.db import connection

from ingest.ledger.lock import PERSON_LOCKS
from ingest.uploads.store import CHUNK_BYTES

BATCH_CHUNKS = 500
LARGE_BYTES = CHUNK_BYTES // 4
SUSPECT_ATTEMPTS = 2  # A chunk that was in this many unfinished batches may be what stops them, so it goes alone.

# It steps through the index from one person to the next, so a backlog costs it nothing.
# While another person's usage is being merged into theirs, a person's own uploads wait.
OLDEST_OF_EACH = """
WITH RECURSIVE oldest AS (
    (SELECT user_id, id, size, attempts FROM uploads_uploadchunk WHERE state = 'waiting' ORDER BY user_id, id LIMIT 1)
    UNION ALL
    SELECT next.* FROM oldest, LATERAL (
        SELECT user_id, id, size, attempts FROM uploads_uploadchunk
        WHERE state = 'waiting' AND user_id > oldest.user_id ORDER BY user_id, id LIMIT 1
    ) next
)
SELECT * FROM oldest WHERE user_id NOT IN (
    SELECT (arguments->>'into')::bigint FROM ledger_job WHERE kind = 'merge' AND position <> '{}' AND error = ''
)
"""
LOCK = f"SELECT id FROM unnest(%s::int[]) id WHERE pg_try_advisory_lock({PERSON_LOCKS}, id)"
UNLOCK = f"SELECT pg_advisory_unlock({PERSON_LOCKS}, id) FROM unnest(%s::int[]) id"
QUEUES = """
SELECT queue.* FROM unnest(%s::int8[]) person, LATERAL (
    SELECT user_id, id, size, attempts FROM uploads_uploadchunk
    WHERE state = 'waiting' AND user_id = person ORDER BY user_id, id LIMIT %s
) queue
"""


class Waiting(NamedTuple):
    user_id: int
    id: int
    size: int
    attempts: int


class Claim:
    """Many small chunks, or one large one. Each person's are in order of arrival."""

    def __init__(self) -> None:
        self.chunks: list[Waiting] = []
        self._locked: list[int] = []

    def take(self, *, prefer_large: bool) -> None:
        with connection.cursor() as cursor:
            cursor.execute(OLDEST_OF_EACH)
            oldest = sorted(map(Waiting._make, cursor.fetchall()), key=lambda chunk: chunk.id)
            small = [chunk.user_id for chunk in oldest if not _goes_alone(chunk)][:BATCH_CHUNKS]
            alone = [[chunk.user_id] for chunk in oldest if _goes_alone(chunk)]
            random.shuffle(alone)  # So that no backfill waits for the end of another.
            for people in filter(None, [*alone, small] if prefer_large else [small, *alone]):
                cursor.execute(LOCK, [people])
                self._locked = [pk for (pk,) in cursor.fetchall()]
                if self._locked:
                    cursor.execute(QUEUES, [self._locked, BATCH_CHUNKS // len(self._locked)])
                    self.chunks = _batch(list(map(Waiting._make, cursor.fetchall())))
                    if self.chunks:
                        return
                    self.release()

    def release(self) -> None:
        if self._locked:
            locked, self._locked = self._locked, []
            with connection.cursor() as cursor:
                cursor.execute(UNLOCK, [locked])

    @property
    def is_large(self) -> bool:
        return any(map(_goes_alone, self.chunks))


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
