import logging
from datetime import date, timedelta

import pytest
from django.db import connection

from spendweb import outbound
from spendweb.audit.models import Entry
from spendweb.budgets.models import Alert
from spendweb.finance import bills, fetching
from spendweb.finance.models import AdminKey, BillImport
from spendweb.finance.monthly_bill import monthly_bill
from tests.support.bills import AUGUST, NOW, anthropic_bucket, anthropic_cost, page
from tests.support.provider_api import ADMIN_KEY, ORDINARY_KEY, provider_api

DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def server(db, monkeypatch):
    with provider_api() as server:
        monkeypatch.setattr(fetching, "BASE_URLS", dict.fromkeys(fetching.BASE_URLS, server.url))
        monkeypatch.setattr(outbound.time, "sleep", lambda seconds: None)
        yield server


def save(provider="anthropic", secret=ADMIN_KEY):
    fetching.save_key(provider, "", secret, now=NOW, actor=None)


def fetch(now=NOW):
    fetching.fetch_due(lambda: now)
    return fetching.stored_keys().get()


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_it_fetches_forty_whole_days_of_money_and_counts_over_all_pages(server, provider):
    save(provider)
    server.replies = [(429, {"Retry-After": "1"}, b"")]
    assert fetch().error == ""
    stored, august = BillImport.objects.get(), monthly_bill(AUGUST, provider)
    assert (stored.first_day, stored.last_day) == (date(2026, 8, 1), date(2026, 9, 9))
    assert (august.billed_usd, len(august.counts), bills.incomplete()) == (31, 31, [])


def test_it_fetches_once_a_day_and_stores_only_what_changed(server):
    save()
    fetch()
    calls = len(server.calls)
    fetch(NOW + DAY / 2)
    assert len(server.calls) == calls
    server.usd_by_day[date(2026, 8, 30)] = 5
    fetch(NOW + DAY)
    changes = bills.changes(BillImport.objects.latest("pk"))
    assert [(each.day.day, each.before, each.after) for each in changes if each.is_money] == [(30, 1, 5), (10, None, 1)]


@pytest.mark.parametrize(("secret", "advice"), [("revoked-key", "was revoked"), (ORDINARY_KEY, "not an ordinary")])
def test_a_refused_key_is_shown_and_alerted_once_and_never_quoted(secret, advice, caplog):
    caplog.set_level(logging.DEBUG)
    save(secret=secret)
    fetch()
    key = fetch(NOW + DAY)
    assert (advice in key.error, Alert.objects.count()) == (True, 1)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {AdminKey._meta.db_table}")
        stored = [cursor.fetchall(), list(Entry.objects.values()), list(Alert.objects.values())]
    assert secret not in repr(stored) + caplog.text


@pytest.mark.parametrize(
    "second_page", [(400, {}, b""), (200, {}, b"<html>"), (200, {}, b'{"data": [], "has_more": true}')]
)
def test_a_fetch_that_fails_halfway_stores_nothing(server, second_page):
    save()
    server.replies = [
        (200, {}, page([anthropic_bucket("2026-08-01", anthropic_cost("1"))], has_more=True)),
        second_page,
    ]
    assert (bool(fetch().error), BillImport.objects.count()) == (True, 0)


def test_a_long_retry_after_sets_the_next_attempt_and_success_clears_the_error(server):
    save()
    server.replies = [(429, {"Retry-After": "7200"}, b"")]
    assert fetch().next_fetch_at == NOW + timedelta(hours=2)
    assert (fetch(NOW + timedelta(hours=2)).error, Alert.objects.count()) == ("", 0)


def test_a_key_that_cannot_be_decrypted_says_so_and_can_be_replaced(settings):
    save()
    settings.ENCRYPTION_KEYS = ["another"]
    assert "SPENDWEB_ENCRYPTION_KEYS" in fetch().error
    save()
    assert fetch().error == ""
