from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ingest.ledger import retention, rollups
from ingest.ledger.models import DayRollup, ExcludedRequest, LedgerChange, Request, Void
from ingest.uploads import voids
from ingest.uploads.recount import start_recount
from spendweb.accounts.merging import merge
from spendweb.accounts.models import Organisation
from spendweb.jobs.ledger import drop_old_detail
from tests.factories import JUNE, finish_jobs, observation, person, record, sonnet_card
from tests.support.uploads import send

JULY = JUNE + timedelta(days=30)


@pytest.fixture(autouse=True)
def _priced(db):
    sonnet_card()
    yield
    assert set(rollups.verify().values()) == {0}


def daily_totals():
    return sorted(DayRollup.objects.values_list("day", "column", "tag_set", "requests", "input", "cost_usd"), key=str)


def test_dropped_months_keep_their_totals_and_count_nothing_twice(monkeypatch):
    monkeypatch.setattr(retention, "STEP_REQUESTS", 4)
    june = [observation(session="s", branch="main") for _ in range(3)]
    record(person(), *june, observation(occurred_at=JULY))
    send(person(), "a", "b", tags={"customer": "north"})
    finish_jobs()
    before, changes = daily_totals(), LedgerChange.objects.count()

    retention.drop_detail(JULY)
    assert (daily_totals(), LedgerChange.objects.count()) == (before, changes)
    assert [row.occurred_at for row in Request.objects.exclude(observed=b"")] == [JULY]

    assert [record(user, *june).new for user in (person(), person("bob@example.com"))] == [0, 0]
    start_recount(["usage"])
    merge(person(), merged := person("ann.work@example.com"), actor=None)
    send(merged, "a", "b")
    finish_jobs()
    assert daily_totals() == before


def test_usage_of_a_dropped_month_that_was_never_sent_still_counts():
    send(person(), "a")
    finish_jobs()
    retention.drop_detail(JULY)
    send(person(), "b")
    send(person("bob@example.com"), "a")
    finish_jobs()
    assert sum(Request.objects.values_list("requests", flat=True)) == 3


def test_nothing_is_dropped_unless_an_admin_sets_the_months():
    record(person(), observation(occurred_at=JUNE.replace(year=2025)))
    drop_old_detail()
    assert Request.objects.get().observed
    Organisation.objects.update(request_retention_months=3)
    drop_old_detail()
    assert not Request.objects.get().observed


def test_whole_months_are_kept_in_the_organisations_time_zone():
    tokyo = ZoneInfo("Asia/Tokyo")
    assert retention.kept_since(3, datetime(2026, 1, 31, 20, tzinfo=UTC), tokyo) == datetime(2025, 11, 1, tzinfo=tokyo)


def test_a_recount_keeps_the_voided_and_late_requests_of_a_dropped_quarter_hour():
    send(person(), "dropped")
    send(person(), "voided", agent="wrong")
    finish_jobs()
    voids.create(Void(reason="x", agent="wrong"), UTC, now=JULY, actor=person())
    finish_jobs()
    retention.drop_detail(JULY)
    send(person(), "dropped", "late")
    finish_jobs()
    start_recount(["usage"])
    finish_jobs()
    send(person(), "voided", agent="wrong")
    finish_jobs()
    assert (sum(Request.objects.values_list("requests", flat=True)), ExcludedRequest.objects.count()) == (2, 1)


def test_a_dropped_record_does_not_count_again_under_a_revised_date():
    send(person(), "a")
    finish_jobs()
    retention.drop_detail(JULY)
    send(person(), "a", revision=1, at=JULY)
    finish_jobs()
    assert Request.objects.get().requests == 1
