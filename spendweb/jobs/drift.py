from django.utils import timezone

from ingest.drift.log import current_drift
from ingest.sources.drift import ADVICE
from ingest.sources.registry import title_of
from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.models import AlertKind
from spendweb.jobs.app import app, every


@app.task(name="drift.alert")
def alert() -> None:
    now = timezone.now()
    for drift in current_drift(now):
        raise_alert(
            AlertKind.FORMAT_DRIFT,
            f"{drift.agent}:{drift.kind}:{drift.name}:{drift.first_seen_at.date()}",
            title=f"{title_of(drift.agent)} may have changed its format",
            body=f"{drift.problem} {ADVICE}",
            path="/coverage",
            now=now,
        )


every(30, "drift.alert")
