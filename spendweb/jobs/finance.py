"""Tasks that fetch the providers' bills and watch their gaps to the ledger."""

from django.utils import timezone

from spendweb.finance.fetching import fetch_due
from spendweb.finance.reconciliation.gaps import raise_gap_alerts
from spendweb.jobs.app import app, every


@app.task(name="finance.fetch")
def fetch_bills() -> None:
    fetch_due(timezone.now)


@app.task(name="finance.check")
def check_bills() -> None:
    raise_gap_alerts(timezone.now())


every(60, "finance.fetch")
every(900, "finance.check")
