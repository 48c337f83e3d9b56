import pytest
from django.utils import timezone

from ingest.drift.log import record_drift
from ingest.sources.drift import Drift, DriftKind
from spendweb.budgets.models import Alert, AlertKind
from spendweb.jobs import drift


@pytest.mark.django_db
def test_each_format_change_raises_one_alert():
    for _ in range(2):
        record_drift([Drift("codex", DriftKind.COUNT_FIELD, "audio_tokens")], timezone.now())
        drift.alert()
    alert = Alert.objects.get()
    assert (alert.kind, alert.title) == (AlertKind.FORMAT_DRIFT, "Codex may have changed its format")
    assert "audio_tokens" in alert.body
