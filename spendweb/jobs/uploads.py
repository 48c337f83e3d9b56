"""Tasks that digest uploads and delete old ones."""

import time
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.utils import timezone

from ingest.ledger.valuation import Valuer
from ingest.sources.parts import Part, Skipped
from ingest.uploads.digest import digest_batch
from ingest.uploads.models import Upload
from ingest.uploads.store import purge
from spendweb.accounts.models import Organisation, User
from spendweb.jobs.app import app, every
from spendweb.jobs.wake import wake
from spendweb.receiving import receive

TURN_SECONDS = 3
# Most of a small batch's cost is the same whatever its size, so after one, more work is left to gather.
SMALL_BATCH_BYTES, GATHER_SECONDS = 100_000, 0.25


def receive_and_wake(sender: User, parts: Iterable[Part], skipped: Skipped, **options: Any) -> Upload:
    """Commit an upload with `receive`, and wake a worker for it."""
    upload = receive(sender, parts, skipped, **options)
    if upload.sources:
        wake("uploads.digest")
    return upload


@app.task(name="uploads.digest")
def digest() -> None:
    """Digest for a few seconds, then queue again behind any other task that waits."""
    Valuer.current()  # Loads changed prices on an idle sweep, and not under a person's lock.
    until = time.monotonic() + TURN_SECONDS
    digested = False
    while sizes := digest_batch():
        digested = True
        if sum(sizes) < SMALL_BATCH_BYTES:
            time.sleep(GATHER_SECONDS)
        if time.monotonic() > until:
            wake("uploads.digest")
            break
    if digested:
        wake("budgets.evaluate")


@app.task(name="uploads.purge")
def purge_old() -> None:
    purge(timezone.now() - timedelta(days=Organisation.current().upload_retention_days))


every(3, "uploads.digest")
every(3600, "uploads.purge")
