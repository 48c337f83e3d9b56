"""What became of an upload."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Prefetch, QuerySet

from ingest.uploads.models import Piece, State, Upload

COUNTS = ("new", "updated", "duplicate", "someone_elses")


def with_receipts(uploads: QuerySet[Upload]) -> QuerySet[Upload]:
    """Lets `receipt` answer for many uploads without a query each, and without reading their bodies."""
    return uploads.prefetch_related(Prefetch("chunks", Piece.objects.defer("body", "links").order_by("pk")))


def receipt(upload: Upload) -> dict[str, Any]:
    pieces = list(upload.chunks.all())
    skipped = {reason: {"reason": reason, **skip} for reason, skip in upload.skipped.items()}
    for piece in pieces:
        for reason, count in piece.skipped.items():
            skipped.setdefault(reason, {"reason": reason, "count": 0, "lines": []})["count"] += count
    return {
        "id": str(upload.pk),
        "state": State.REFUSED if upload.refusal else _state(piece.state for piece in pieces),
        **{name: sum(getattr(piece, name) for piece in pieces) for name in COUNTS},
        "skipped": list(skipped.values()),
        "error": upload.refusal or next((piece.error for piece in pieces if piece.state == State.FAILED), None),
    }


def pending_uploads() -> int:
    return Piece.objects.filter(state=State.WAITING).values("upload_id").distinct().count()


def failed_uploads() -> int:
    return Piece.objects.filter(state=State.FAILED).values("upload_id").distinct().count()


def _state(states: Iterable[str]) -> State:
    found = set(states)
    return next((state for state in (State.WAITING, State.FAILED) if state in found), State.DONE)
