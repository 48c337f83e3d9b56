"""Commits reduced uploads, and deletes them when their time is up."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import zstandard
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import json, to_builtins
from msgspec.structs import replace

from ingest.ledger.bulk import execute_bound
from ingest.sources.parts import Part, Skipped
from ingest.uploads.models import State, Upload, UploadChunk

CHUNK_BYTES = 2 * 2**20
SPOOLED_BYTES = 4 * 2**20
MAX_NAME = 200
PURGE_BATCH = 5000

# In SQL, as the ORM would take a fifth of a small export's time to build these.
ADD_CHUNK = """
INSERT INTO uploads_uploadchunk (upload_id, user_id, ignored_until, collector_id, is_unclaimed, token_id, received_at,
    body, size, state, attempts, error, new, updated, duplicate, someone_elses, skipped, links)
VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, 'waiting', 0, '', 0, 0, 0, 0, '{}', '')
"""
ADD_UPLOAD = """
INSERT INTO uploads_upload (id, user_id, received_at, route, name, sources, skipped, refusal)
VALUES (%s, %s, %s, %s, %s, %s, %s, '')
"""

_decode_parts = json.Decoder(list[Part]).decode


class Owner(NamedTuple):
    user_id: int
    ignored_until: datetime | None = None
    collector_id: int | None = None  # The sender, where that is a collector.
    is_unclaimed: bool = False  # The owner is a collector that named nobody.


def store_upload(
    sender_id: int,
    parts: Iterable[Part],
    skipped: Skipped,
    *,
    route: str,
    now: datetime,
    name: str = "",
    token_id: int | None = None,
    owner_of: Callable[[str], Owner] | None = None,
) -> Upload:
    """All or nothing. `skipped` is filled while the parts are read, and `owner_of` finds the owner of `Part.email`.

    A slow sender must not keep a transaction open, so the chunks wait in a temporary file until the last has arrived.
    They are already reduced, and so hold no prompts.
    """
    upload = Upload(user_id=sender_id, received_at=now, route=route, name=_storable(name))
    sources, chunks = set[str](), []
    with SpooledTemporaryFile(SPOOLED_BYTES) as spool:
        for email, own in _chunks(parts):
            sources |= {part.source for part in own}
            length = spool.write(zstandard.compress(json.encode(own), 1))
            chunks.append((email, length, sum(len(part.rows) for part in own)))
        emails = {email for email, _, _ in chunks}
        owners = {email: owner_of(email) if owner_of else Owner(sender_id) for email in emails}
        upload.sources, upload.skipped = ", ".join(sorted(sources)), to_builtins(dict(skipped))
        noted = json.encode(upload.skipped).decode()
        spool.seek(0)
        rows = ([upload.pk, *owners[email], token_id, now, spool.read(length), size] for email, length, size in chunks)
        _commit([upload.pk, sender_id, now, str(route), upload.name, upload.sources, noted], rows, len(chunks))
    upload._state.adding = False
    return upload


def parts_of(chunk: UploadChunk) -> list[Part]:
    return _decode_parts(zstandard.decompress(chunk.body))


def refuse(sender_id: int, route: str, reason: str, name: str = "", *, was_interrupted: bool = False) -> Upload:
    """Note a refusal where an admin will see it, because an exporter tells nobody."""
    return Upload.objects.create(
        user_id=sender_id,
        received_at=timezone.now(),
        route=route,
        name=_storable(name),
        refusal=_storable(reason, 1000),
        was_interrupted=was_interrupted,
    )


def retry(uploads: QuerySet[Upload]) -> int:
    """Queue the failed chunks of these uploads again. Returns how many uploads had any."""
    failed = UploadChunk.objects.filter(state=State.FAILED, upload__in=uploads)
    count = failed.values("upload_id").distinct().count()
    failed.update(state=State.WAITING, attempts=0, error="")
    return count


def purge(before: datetime) -> None:
    """Delete old uploads, but none that holds usage which is not in the ledger yet."""
    unfinished = UploadChunk.objects.exclude(state=State.DONE).values("upload_id")
    old = Upload.objects.filter(received_at__lt=before).exclude(pk__in=unfinished)
    while ids := list(old.values_list("pk", flat=True)[:PURGE_BATCH]):
        Upload.objects.filter(pk__in=ids).only("pk").delete()


def _commit(upload: list[Any], chunks: Iterator[list[Any]], count: int) -> None:
    if count == 1:  # Most exports. One statement is a transaction of its own, and saves three round trips.
        execute_bound(f"WITH chunk AS ({ADD_CHUNK}) {ADD_UPLOAD}", [*next(chunks), *upload])
        return
    with transaction.atomic():
        for chunk in chunks:
            execute_bound(ADD_CHUNK, chunk)
        execute_bound(ADD_UPLOAD, upload)


def _chunks(parts: Iterable[Part]) -> Iterator[tuple[str, list[Part]]]:
    """The parts by the address that they name, which is not stored."""
    held: dict[str, list[Part]] = {}
    size = 0
    for part in parts:
        held.setdefault(part.email, []).append(replace(part, email=""))
        size += len(part.rows)
        if size >= CHUNK_BYTES:
            yield from held.items()
            held, size = {}, 0
    yield from held.items()


def _storable(text: str, limit: int = MAX_NAME) -> str:
    return "".join(character for character in text[:limit] if character.isprintable())
