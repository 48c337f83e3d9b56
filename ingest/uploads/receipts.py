"""What became of an upload."""

from collections.abc import Iterable
from typing import Any

from django.db.models import Prefetch, QuerySet

from ingest.uploads.models import State, Upload, UploadChunk

COUNTS = ("new", "updated", "duplicate", "someone_elses", "conflicts", "held", "unknown_counts")


def with_receipts(uploads: QuerySet[Upload]) -> QuerySet[Upload]:
    """Lets `receipt` answer for many uploads without a query each, and without reading their bodies."""
    return uploads.prefetch_related(Prefetch("chunks", UploadChunk.objects.defer("body", "links").order_by("pk")))


def receipt(upload: Upload) -> dict[str, Any]:
    chunks = list(upload.chunks.all())
    skipped = {reason: {"reason": reason, **skip} for reason, skip in upload.skipped.items()}
    for chunk in chunks:
        for reason, count in chunk.skipped.items():
            skipped.setdefault(reason, {"reason": reason, "count": 0, "lines": []})["count"] += count
    return {
        "id": str(upload.pk),
        "state": State.REFUSED if upload.refusal else _state(chunk.state for chunk in chunks),
        **{name: sum(getattr(chunk, name) for chunk in chunks) for name in COUNTS},
        "skipped": list(skipped.values()),
        "error": upload.refusal or next((chunk.error for chunk in chunks if chunk.error), None),
        "interrupted": upload.was_interrupted,
    }


def pending_uploads() -> int:
    return UploadChunk.objects.filter(state=State.WAITING).values("upload_id").distinct().count()


def failed_uploads() -> int:
    return UploadChunk.objects.filter(state=State.FAILED).values("upload_id").distinct().count()


def _state(states: Iterable[str]) -> State:
    found = set(states)
    return next((state for state in (State.WAITING, State.FAILED) if state in found), State.DONE)
