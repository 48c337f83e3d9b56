"""Page, API, CSV and mail against the raw ledger, in a week whose Sunday has 25 hours."""

import csv
import io
import json
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from ingest.ledger.models import Request
from ingest.records import Billing, Counted
from spendweb.accounts import organisation
from spendweb.reports.weekly_email import send_due
from tests.factories import bearer, observation, person, record, sonnet_card

BERLIN = ZoneInfo("Europe/Berlin")
DAYS = [f"2026-10-{day}" for day in range(19, 26)]
WEEK = {"period": "week", "on": DAYS[0]}


def test_every_way_out_agrees_with_the_ledger_across_a_clock_change(db, client, settings, mailoutbox):
    sonnet_card()
    start = datetime(2026, 10, 18, 12, 30, tzinfo=UTC)
    organisation.update({"time_zone": BERLIN.key}, now=start, actor=None)
    kinds = [
        {},
        {"counted": Counted.PARTIAL, "input": 10_000},
        {"declared": Billing.SUBSCRIPTION},
        {"model": "new", "input": 1000},
    ]
    hourly = [observation(occurred_at=start + timedelta(hours=hour), **kind) for hour in range(200) for kind in kinds]
    record(person(), *hourly)
    lead = person("lead@example.com", "lead", wants_weekly_mail=True)
    client.force_login(lead)

    raw = Counter()
    for row in Request.objects.filter(column="measured"):
        if (day := str(row.occurred_at.astimezone(BERLIN).date())) in DAYS:
            raw[day] += row.cost_usd
    assert raw == dict(zip(DAYS, [Decimal("7.2")] * 6 + [Decimal("7.5")], strict=True))  # $0.30 an hour.
    columns = ["$50.70", "~$5.07", "16.9M", "169K"]  # 169 hours.

    page = client.get("/", WEEK).text
    assert re.findall(r"<strong>([^< ]+)", page)[:4] == columns
    (bars,) = json.loads(re.search(r'<script type="application/json">(.*?)</script>', page)[1])["data"]
    assert dict(zip(bars["x"], map(Decimal, map(str, bars["y"])), strict=True)) == raw

    api = client.get("/api/v1/spend", {"from": DAYS[0], "to": DAYS[-1], "group_by": "day"}, headers=bearer(lead)).json()
    assert {row["day"]: Decimal(row["measured"]["usd"]) for row in api["rows"]} == raw

    def download(path, **more):
        return list(csv.DictReader(io.StringIO(client.get(path, WEEK | more).getvalue().decode("utf-8-sig"))))

    assert {row["day"]: Decimal(row["measured_usd"]) for row in download("/review.csv")} == raw
    for rows in (
        download("/review.csv", table="projects"),
        download("/sessions", format="csv"),
        download("/requests", format="csv"),
    ):
        sums = [sum(Decimal(row[name] or 0) for row in rows) for name in ("measured_usd", "estimated_usd")]
        assert sums == [Decimal("50.70"), Decimal("5.07")]

    settings.MAIL_ENABLED = True
    send_due(datetime(2026, 10, 26, 8, tzinfo=BERLIN))
    assert re.findall(r"^(?:Measured|Estimated|Subscription|Unpriced): (\S+)", mailoutbox[0].body, re.M) == columns
