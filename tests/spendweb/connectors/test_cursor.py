"""The connector against a mock of Cursor's Admin API on loopback, which follows Cursor's documentation."""

import base64
import json
from datetime import timedelta
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from django.db import connection

from ingest.ledger.models import Request
from ingest.uploads.digest import digest_waiting
from spendweb.audit.models import Entry
from spendweb.budgets.models import Alert
from spendweb.connectors import changes, cursor
from spendweb.connectors.models import CursorConnector
from tests.factories import bearer, person
from tests.support.cursor import event, export, line
from tests.support.exports import NOON
from tests.support.forms import browser_of, submit
from tests.support.pricing import load_book

pytestmark = pytest.mark.django_db

KEY = "key_planted0secret"
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


class AdminApi(BaseHTTPRequestHandler):
    def do_POST(self):
        query, api = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        api.queries.append(query)
        status = api.statuses.pop(0) if api.statuses else 200
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{KEY}:".encode()).decode():
            status = 401
        elif self.path != "/teams/filtered-usage-events" or query["endDate"] - query["startDate"] > 30 * 86_400_000:
            status = 400
        matching = [each for each in api.events if query["startDate"] <= int(each["timestamp"]) <= query["endDate"]]
        matching.sort(key=lambda each: -int(each["timestamp"]))
        end = query["page"] * query["pageSize"]
        page = {
            "totalUsageEventsCount": len(matching),
            "pagination": {"hasNextPage": end < len(matching)},
            "usageEvents": matching[end - query["pageSize"] : end],
        }
        if matching and api.arriving:
            api.events.append(api.arriving.pop())
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def api(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), AdminApi) as server:
        server.events, server.arriving, server.queries, server.statuses = [], [], [], []
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(cursor, "API_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(cursor, "PAGE_SIZE", 2)
        monkeypatch.setattr("spendweb.outbound.time.sleep", lambda seconds: None)
        yield server
        server.shutdown()


@pytest.fixture
def admin():
    return person("admin@example.com", "admin")


def connect(admin, key=KEY):
    return changes.connect("Shop", key, NOON - 7 * DAY, now=NOON, actor=admin)


def run(now):
    while cursor.fetch_due(now):
        pass
    digest_waiting()
    return sorted(Request.objects.values_list("user__email", "column", "cost_usd"))


def test_every_page_of_the_history_is_fetched_once_for_its_person(api, admin):
    api.events += [event(NOON - 6 * DAY, userEmail="bob@example.com", chargedCents=10), event(NOON - 8 * DAY)]
    api.events += [event(NOON - HOUR, chargedCents=25)] * 3 + [event(NOON - 2 * HOUR, userEmail=None, chargedCents=1)]
    api.statuses += [429, 503]
    connect(admin)
    wanted = [("ann@example.com", "measured", Decimal("0.25"))] * 3 + [
        ("bob@example.com", "measured", Decimal("0.1")),
        (cursor.SENDER, "measured", Decimal("0.01")),
    ]
    assert run(NOON) == wanted
    asked = len(api.queries)
    assert (run(NOON + HOUR / 2), len(api.queries)) == (wanted, asked)
    assert run(NOON + HOUR) == wanted
    assert len(api.queries) > asked


def test_a_restated_charge_replaces_the_earlier_one_on_the_next_day(api, admin):
    api.events.append(event(NOON - 5 * DAY, chargedCents=55))
    connect(admin)
    run(NOON)
    api.events[0]["chargedCents"] = 31
    assert run(NOON + DAY) == [("ann@example.com", "measured", Decimal("0.31"))]


def test_an_uploaded_export_of_the_same_event_counts_once(api, admin, client):
    api.events.append(event())
    connect(admin)
    client.post("/api/v1/uploads", export(line()), "text/csv", headers=bearer(person()))
    assert [email for email, *_ in run(NOON + HOUR)] == ["ann@example.com"]


def test_an_event_that_arrives_between_two_pages_doubles_nothing(api, admin):
    api.events += [event(NOON - hours * HOUR) for hours in (2, 3, 4)]
    api.arriving.append(event(NOON - HOUR))
    connect(admin)
    assert run(NOON) == []
    assert len(run(NOON + cursor.RETRY)) == 4
    assert not Alert.objects.exists()


def test_a_wrong_key_is_shown_and_alerted_and_a_new_one_loses_no_usage(api, admin):
    api.events.append(event(NOON - 6 * DAY))
    connector, browser = connect(admin, "key_wrong"), browser_of(admin)
    assert run(NOON) == run(NOON + HOUR) == []
    assert "The key is wrong or revoked" in browser.get("/settings/connectors").text
    assert Alert.objects.count() == 1
    submit(browser, f"/settings/connectors/{connector.pk}", "key", api_key=KEY)
    CursorConnector.objects.update(next_fetch_at=NOON)
    assert len(run(NOON + 2 * HOUR)) == 1
    assert "Working" in browser.get("/settings/connectors").text


def test_the_key_is_encrypted_and_shown_nowhere(admin):
    browser = browser_of(admin)
    submit(browser, "/settings/connectors", name="Shop", api_key=f" {KEY} ")
    connector = CursorConnector.objects.get()
    with connection.cursor() as sql:
        sql.execute("SELECT api_key FROM connectors_cursorconnector")
        [[stored]] = sql.fetchall()
    again = submit(browser, "/settings/connectors", name="Shop", api_key=KEY)
    page = browser.get(f"/settings/connectors/{connector.pk}")
    assert (connector.api_key, again.status_code) == (KEY, 400)
    assert KEY not in stored + again.text + page.text + str(list(Entry.objects.values()))


def test_disconnecting_deletes_the_key_and_keeps_the_usage(api, admin):
    api.events.append(event(NOON - HOUR))
    connector = connect(admin)
    run(NOON)
    submit(browser_of(admin), f"/settings/connectors/{connector.pk}", "disconnect")
    assert (CursorConnector.objects.count(), Request.objects.count()) == (0, 1)


def test_each_kind_of_event_lands_in_its_cost_type(client):
    load_book("openai")
    kinds = ("On-Demand", "Included", "Free", "User API Key")
    content = export(*(line(at=f"2026-06-12T1{hour}:00:00Z", kind=kind) for hour, kind in enumerate(kinds)))
    client.post("/api/v1/uploads", content, "text/csv", headers=bearer(person(), billing="metered"))
    digest_waiting()
    on_demand, included, free, own_key = Request.objects.order_by("occurred_at")
    assert [(each.column, each.cost_usd) for each in (on_demand, free, own_key)] == [
        ("measured", Decimal("0.25")),
        ("measured", 0),
        ("unpriced", None),
    ]
    # At GPT-5.5's list price: 20,050×5 + 100,000×0.5 + 800×30 millionths.
    assert (included.column, included.list_value_usd) == ("subscription", Decimal("0.17425"))
