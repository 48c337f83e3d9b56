"""Writes waiting chunks to the ledger. Any number of workers may do so at once, and any may die at any point."""

import struct
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

from django.db import DatabaseError, InterfaceError, OperationalError, transaction
from django.db.models import F
from msgspec import json
from psycopg import errors

from ingest.ledger.bulk import execute_bound
from ingest.ledger.jobs import describe
from ingest.ledger.lock import write_for
from ingest.ledger.new_requests import NewRequests, guess_new
from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.write import write
from ingest.uploads.claim import LARGE_BYTES, Claim, Waiting
from ingest.uploads.models import State, UploadChunk
from ingest.uploads.parse import parse
from ingest.uploads.people import follow_up

MAX_ATTEMPTS = 8
UNSTORABLE = "too long or too large to store"


FINISH = """
UPDATE uploads_uploadchunk c SET state = 'done', new = r.new, updated = r.updated, duplicate = r.duplicate,
    someone_elses = r.someone_elses, conflicts = r.conflicts, held = r.held, unknown_counts = r.unknown_counts,
    skipped = r.skipped, links = r.links,
    body = CASE WHEN ignored_until IS NULL THEN body ELSE '' END  -- These may hold the rows of an erased person.
FROM unnest(%s::int8[], %s::int[], %s::int[], %s::int[], %s::int[], %s::int[], %s::int[], %s::int[], %s::jsonb[],
            %s::bytea[])
    r (id, new, updated, duplicate, someone_elses, conflicts, held, unknown_counts, skipped, links)
WHERE c.id = r.id
"""


class ReadChunk(NamedTuple):
    parsed: ParsedChunk
    skipped: Counter[str]
    links: bytes
    new: NewRequests | None


class _Worker(threading.local):
    def __init__(self) -> None:
        self.took_large = False
        self.interrupted: list[int] = []  # Chunks whose attempt an outage of Postgres ended, to be given it back.
        self.written: list[ReadChunk] = []  # Kept until the locks are released, because freeing them is slow.


_worker = _Worker()


def digest_waiting() -> int:
    """Digest until nothing is available. Returns how many chunks were taken."""
    taken = 0
    while sizes := digest_batch():
        taken += len(sizes)
    return taken


def digest_batch() -> list[int]:
    """Returns the size of each chunk that it took. Batches of small chunks and large chunks take turns."""
    if _worker.interrupted:
        UploadChunk.objects.filter(pk__in=_worker.interrupted, attempts__gt=0).update(attempts=F("attempts") - 1)
        _worker.interrupted = []
    claim = Claim()
    try:
        claim.take(prefer_large=not _worker.took_large)
        read_ahead = {} if claim.chunks else _read_ahead(claim)
        _worker.took_large = claim.is_large
        if claim.chunks and claim.chunks[0].attempts >= MAX_ATTEMPTS:
            _set_aside(claim.chunks[0], f"The worker stopped while counting it, {MAX_ATTEMPTS} times.")
        elif claim.chunks:
            # Committed before the work, so that a chunk that kills its worker is found out.
            ids = [chunk.id for chunk in claim.chunks]
            UploadChunk.objects.filter(pk__in=ids).update(attempts=F("attempts") + 1)
            _worker.interrupted = ids
            _digest_or_split(claim.chunks, claim.release_people, read_ahead)
            _worker.interrupted = []
    finally:
        claim.release()
        _worker.written = []
    return [chunk.size for chunk in claim.chunks]


def write_what_fits(parsed: ParsedChunk, skipped: Counter[str], new: NewRequests | None = None) -> None:
    """A record that Postgres cannot store costs only itself: the rest of its chunk is found by halving."""
    counts = asdict(parsed.counts)
    try:
        with transaction.atomic():
            write([parsed], new)
    except DatabaseError as error:
        if not _is_fault_of_data(error):
            raise
        vars(parsed.counts).update(counts)
        if parsed.size > 1:
            first, second = parsed.halves()
            second.replaces = None  # The first half takes away what the chunk gave before.
            write_what_fits(first, skipped)
            write_what_fits(second, skipped)
        else:
            parsed.counts.duplicate -= len(parsed.incoming)
            skipped[UNSTORABLE] += 1


def packed_hashes(parsed: ParsedChunk) -> bytes:
    """A request is found by any of its keys, so one is kept for each."""
    hashes = {each.hashes[0] for each in parsed.incoming}
    return struct.pack(f">{len(hashes)}q", *hashes)


def unpacked_hashes(chunk: UploadChunk) -> list[int]:
    return [hashed for (hashed,) in struct.iter_unpack(">q", chunk.links)]


def is_outage(error: Exception) -> bool:
    """Whether Postgres is away, busy or full, which is no fault of an upload."""
    return isinstance(error, OperationalError | InterfaceError) and not _is_fault_of_data(error)


def _read_ahead(claim: Claim) -> dict[int, ReadChunk]:
    """One person's chunks are written one at a time. So a worker with nothing else to do prepares the next one."""
    results = {}
    if reserved := claim.reserve_next():
        for chunk in UploadChunk.objects.filter(pk=reserved.id):
            with suppress(Exception):  # It fails again in its turn, and is then set aside.
                results[chunk.pk] = _read(chunk)
        claim.take_in_turn(reserved)
    return results


def _read(chunk: UploadChunk) -> ReadChunk:
    parsed, skipped = parse(chunk)
    return ReadChunk(parsed, skipped, packed_hashes(parsed), guess_new(parsed) if chunk.size >= LARGE_BYTES else None)


def _digest_or_split(chunks: list[Waiting], release_claim: Callable[[], None], ahead: dict[int, ReadChunk]) -> None:
    try:
        write_for({chunk.user_id for chunk in chunks}, partial(_digest, chunks, release_claim, ahead))
    except Exception as error:
        if is_outage(error):
            raise  # The sweep brings the chunks back.
        if len(chunks) == 1:
            _set_aside(chunks[0], describe(error))
        else:
            _digest_or_split(chunks[: len(chunks) // 2], release_claim, {})
            _digest_or_split(chunks[len(chunks) // 2 :], release_claim, {})


def _digest(claimed: list[Waiting], release_claim: Callable[[], None], ahead: dict[int, ReadChunk]) -> None:
    release_claim()  # The transaction holds the same locks now, and gives them up if it has to start again.
    owners = {chunk.id: chunk.user_id for chunk in claimed}
    waiting = UploadChunk.objects.filter(pk__in=owners, state=State.WAITING).order_by("pk")
    ready = dict(ahead)
    ahead.clear()  # Writing changes it, so another try must start afresh.
    chunks = waiting.defer("body") if ready.keys() == owners.keys() else waiting
    results = _worker.written = [ready.get(c.pk) or _read(c) for c in chunks if c.user_id == owners[c.pk]]
    if not results:
        return
    if len(results) == 1:
        write_what_fits(results[0].parsed, results[0].skipped, results[0].new)
    else:
        write([each.parsed for each in results])
    rows = [
        (parsed.chunk_id, *vars(parsed.counts).values(), json.encode(skipped).decode(), links)
        for parsed, skipped, links, _ in results
    ]
    execute_bound(FINISH, [list(column) for column in zip(*rows, strict=True)])
    follow_up(set(owners.values()))


def _is_fault_of_data(error: Exception) -> bool:
    return isinstance(error.__cause__, errors.DataError | errors.ProgramLimitExceeded)


def _set_aside(chunk: Waiting, reason: str) -> None:
    UploadChunk.objects.filter(pk=chunk.id, state=State.WAITING).update(state=State.FAILED, error=reason)
