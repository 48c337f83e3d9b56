from dataclasses import replace
from datetime import timedelta

import pytest

from ingest.drift import log
from ingest.drift.log import current_drift, record_drift
from ingest.sources.drift import Drift, DriftKind
from ingest.sources.registry import SOURCES
from tests.support.transcripts import NOW

pytestmark = pytest.mark.django_db

TABLE = Drift("opencode", DriftKind.TABLE, "session_v3")


def test_drift_is_listed_once_until_a_week_after_its_last_report():
    record_drift([TABLE], NOW)
    record_drift([TABLE], NOW + timedelta(days=5))
    (row,) = current_drift(NOW + timedelta(days=11))
    assert (row.first_seen_at, row.problem) == (
        NOW,
        "OpenCode’s database has a table that Spendweb does not know: session_v3.",
    )
    assert not current_drift(NOW + timedelta(days=13))


def test_an_upgrade_of_the_source_ends_its_drift(monkeypatch):
    record_drift([TABLE], NOW)
    monkeypatch.setitem(SOURCES, "opencode", replace(SOURCES["opencode"], version=99))
    assert not current_drift(NOW)


def test_senders_cannot_fill_the_table(monkeypatch):
    monkeypatch.setattr(log, "MAX_ROWS", 2)
    record_drift([Drift("pi", DriftKind.COUNT_FIELD, name) for name in "abc"], NOW)
    assert current_drift(NOW).count() == 2
