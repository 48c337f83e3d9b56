"""Tasks for the ledger's long jobs, for its upkeep, and for the alert about held usage."""

from django.utils import timezone

from ingest.ledger.held import MAX_CALL_TOKENS, held_requests
from ingest.ledger.partitions import analyse_partitioned
from ingest.ledger.retention import drop_detail, kept_since
from ingest.uploads.jobs import run_waiting_jobs
from spendweb.accounts.models import Organisation
from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.models import AlertKind
from spendweb.jobs.app import app, every
from spendweb.jobs.wake import wake

TURN_SECONDS = 20


@app.task(name="ledger.jobs")
def run_jobs() -> None:
    """Work for a while, then queue again behind any other task that waits."""
    if run_waiting_jobs(TURN_SECONDS):
        wake("ledger.jobs")


@app.task(name="ledger.drop_detail")
def drop_old_detail() -> None:
    organisation = Organisation.current()
    if months := organisation.request_retention_months:
        before = kept_since(months, timezone.now(), organisation.zone)
        if drop_detail(before, TURN_SECONDS):
            wake("ledger.drop_detail")


@app.task(name="ledger.analyse")
def analyse() -> None:
    analyse_partitioned()


@app.task(name="ledger.alert_held")
def alert_held() -> None:
    """Once a day for as long as anything is held, and again for what is held after an admin has dealt with it."""
    if oldest := held_requests().order_by("pk").values_list("pk", flat=True).first():
        now = timezone.now()
        raise_alert(
            AlertKind.HELD_USAGE,
            f"{now.astimezone(Organisation.current().zone).date()}:{oldest}",
            title="Some usage is held and is in no figure",
            body=f"At least one call reports more than {MAX_CALL_TOKENS:,} tokens, which cannot be real. "
            "An admin can accept or void it under Corrections.",
            path="/corrections/held",
            now=now,
        )


every(2, "ledger.jobs")
every(3600, "ledger.drop_detail")
every(6 * 3600, "ledger.analyse")
every(10, "ledger.alert_held")
