"""Works off the waiting pieces. Any number of workers may do so at once, and any may die at any point."""

import logging
import struct
import traceback
from collections.abc import Iterable
from dataclasses import astuple

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import QuerySet
from msgspec import json

from ingest.ledger.delivery import Delivery
from ingest.ledger.lock import ledger_write
from ingest.ledger.write import write
from ingest.uploads.models import Piece, State
from ingest.uploads.normalise import delivery_of
from ingest.uploads.store import CHUNK_BYTES as PIECE_BYTES

logger = logging.getLogger(__name__)

BATCH_PIECES = 500
MAX_ATTEMPTS = 8

# Each person's oldest piece comes before anyone's second, so a backfill never holds up live usage. A piece that was
# tried before fills a batch alone. The attempt is committed first, so that one that kills its worker is counted too.
CLAIM = f"""
WITH turns AS (
    SELECT id, CASE WHEN attempts > 0 THEN {PIECE_BYTES} ELSE size END AS size, attempts > 0 AS tried,
           row_number() OVER (PARTITION BY user_id ORDER BY id) AS turn
    FROM (
        SELECT id, user_id, size, attempts FROM uploads_uploadchunk
        WHERE state = 'waiting'
        FOR UPDATE SKIP LOCKED
    ) waiting
), batch AS (
    SELECT id, sum(size) OVER (ORDER BY tried DESC, turn, size >= {PIECE_BYTES // 2}, id) - size AS earlier FROM turns
    ORDER BY earlier LIMIT {BATCH_PIECES}
)
UPDATE uploads_uploadchunk SET attempts = attempts + 1
WHERE id = ANY(ARRAY(SELECT id FROM batch WHERE earlier < {PIECE_BYTES})) RETURNING id, attempts, size
"""
FINISH = """
UPDATE uploads_uploadchunk p SET state = 'done', new = r.new, updated = r.updated, duplicate = r.duplicate,
    someone_elses = r.someone_elses, skipped = r.skipped, links = r.links
FROM unnest(%s::int8[], %s::int[], %s::int[], %s::int[], %s::int[], %s::jsonb[], %s::bytea[])
    r (id, new, updated, duplicate, someone_elses, skipped, links)
WHERE p.id = r.id
"""


def digest_waiting() -> int:
    """Digest until nothing is available. Returns how many pieces were taken."""
    taken = 0
    while sizes := digest_batch():
        taken += len(sizes)
    return taken


def digest_batch() -> list[int]:
    """Returns the size of each piece that it took."""
    with connection.cursor() as cursor:
        cursor.execute(CLAIM)
        claimed = sorted(cursor.fetchall())
    for piece_id, attempts, _ in claimed:
        if attempts > MAX_ATTEMPTS:
            _set_aside(piece_id, f"The worker stopped while digesting it, {MAX_ATTEMPTS} times.")
    if claimed:
        _digest_or_split([piece_id for piece_id, _, _ in claimed])
    return [size for _, _, size in claimed]


def replay(pieces: QuerySet[Piece]) -> int:
    """Normalise digested pieces again, oldest first, in place of what each gave before. Returns how many."""
    ids = list(pieces.filter(state=State.DONE, ignored_until=None).order_by("pk").values_list("pk", flat=True))
    for piece_id in ids:
        with transaction.atomic():
            for piece in Piece.objects.select_for_update().filter(pk=piece_id):
                delivery = delivery_of(piece)
                delivery.replaces = [link for (link,) in struct.iter_unpack(">q", piece.links)]
                with ledger_write():
                    write([delivery])
                piece.links, piece.skipped = _packed_links(delivery), delivery.content.skipped
                piece.save(update_fields=["links", "skipped"])
    return len(ids)


def _digest_or_split(piece_ids: list[int]) -> None:
    try:
        _digest(piece_ids)
    except (OperationalError, InterfaceError):
        raise  # Postgres is away or busy, which is no fault of the piece; the sweep brings it back.
    except Exception as error:
        if len(piece_ids) > 1:
            for piece_id in piece_ids:
                _digest_or_split([piece_id])
            return
        # An error's own text may quote the data, so only its kind and place are kept.
        place = traceback.extract_tb(error.__traceback__)[-1]
        logger.error("Piece %s failed:\n%s", piece_ids[0], "".join(traceback.format_tb(error.__traceback__)))
        _set_aside(piece_ids[0], f"{type(error).__name__} in {place.name}. The server's log has the details.")


@transaction.atomic
def _digest(piece_ids: list[int]) -> None:
    # The row locks keep other workers away for as long as this one lives.
    pieces = Piece.objects.select_for_update().filter(pk__in=piece_ids, state=State.WAITING).order_by("pk")
    deliveries = [delivery_of(piece) for piece in pieces]
    if deliveries:
        _finish_with(deliveries, [_packed_links(delivery) for delivery in deliveries])
    # These may hold the rows of an erased person, so they are not kept for replays.
    if tainted := [piece.pk for piece in pieces if piece.ignored_until]:
        Piece.objects.filter(pk__in=tainted).update(body=b"")


def _finish_with(deliveries: list[Delivery], links: Iterable[bytes]) -> None:
    with ledger_write(), connection.cursor() as cursor:
        write(deliveries)
        rows = [
            (d.origin.piece_id, *astuple(d.tally), json.encode(d.content.skipped).decode(), packed)
            for d, packed in zip(deliveries, links, strict=True)
        ]
        cursor.execute(FINISH, [list(column) for column in zip(*rows, strict=True)])


def _packed_links(delivery: Delivery) -> bytes:
    links = [draft.links[0] for draft in delivery.drafts]  # Any one of a request's links finds it.
    return struct.pack(f">{len(links)}q", *links)


def _set_aside(piece_id: int, reason: str) -> None:
    Piece.objects.filter(pk=piece_id, state=State.WAITING).update(state=State.FAILED, error=reason)
