"""The task that fetches usage from vendors' APIs."""

from django.utils import timezone

from spendweb.connectors.cursor import fetch_due
from spendweb.jobs.app import app, every
from spendweb.jobs.wake import wake


@app.task(name="connectors.fetch")
def fetch() -> None:
    if fetch_due(timezone.now()):
        wake("uploads.digest")
        wake("connectors.fetch")  # A long history takes several turns, and other tasks run between them.


every(60, "connectors.fetch")
