"""How long it takes to close and export a large month, over HTTP.

    python -m benchmarks.month_end [REQUESTS]

It writes made-up requests for last month straight into the ledger, in SQL: 500 people with seats, in 25 cost centres.
"""

import csv
import io
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import django

from benchmarks.measure import MB, cpu_seconds, expect, say
from tests.support.live import Live

PEOPLE, TEAMS, PROJECTS, SESSION_REQUESTS, SEAT_USD = 500, 25, 100, 100, 30
MODELS = ("claude-opus-5", "claude-opus-4-8", "claude-sonnet-5", "claude-sonnet-4-6", "claude-haiku-4-5")
FILL = """
WITH made AS (
    SELECT n, s, (%(users)s::bigint[])[1 + mod(s, %(people)s)] AS user_id,
        (%(places)s::bigint[])[1 + mod(s, %(people)s)] AS place_id,
        (%(cards)s::bigint[])[1 + mod(s / 7 + (mod(n, 5) = 0)::int, cardinality(%(cards)s::bigint[]))] AS card_id,
        %(start)s::timestamptz
            + (mod(abs(hashint8(s)::bigint), %(seconds)s) + mod(n, %(length)s) * 30) * interval '1 s' AS at,
        1 + mod(n, 3000) AS input, 15000 + 1500 * mod(n, %(length)s) AS cache_read, 200 + mod(n, 2800) AS cache_write,
        20 + mod(n, 1500) AS output
    FROM generate_series(%(first)s::bigint, %(last)s) n, LATERAL (SELECT n / %(length)s AS s) sessions
), priced AS (
    SELECT made.*, card.model, (made.input * card.input + made.cache_read * card.cache_read
        + made.cache_write * card.cache_write + made.output * card.output) * 0.000001 AS usd
    FROM made JOIN book_card card ON card.id = card_id
), kinds AS (
    INSERT INTO ledger_requestkind (kind_id, card_id, model, reported_model, col, priced_by, agent, provider, counted,
        billing, declared, media, no_plan_sign_in, client_usd_is_exact, reason, tier, speed, geo, billing_basis,
        evidence, purpose)
    SELECT DISTINCT card_id, card_id, model, model, 'measured', 'listed', 'claude-code', 'anthropic', 'provider',
        'metered', 'metered', false, false, false, '', '', '', '', '', '', ''
    FROM priced ON CONFLICT DO NOTHING
), added AS (
    INSERT INTO ledger_request (id, occurred_at, session_id, user_id, place_id, kind_id, input, cache_read, cache_write,
        output, cost_usd, list_value_usd, requests, cache_write_long, web_searches, branch, subagent, observed)
    SELECT lpad(to_hex(n), 32, '0')::uuid, at, s, user_id, place_id, card_id, input, cache_read, cache_write, output,
        usd, usd, 1, 0, 0, '', '', ''
    FROM priced
)
SELECT sum(usd) FROM priced
"""


def fill(live: Live, first_day: date, requests: int) -> Decimal:
    """Returns what the month should cost."""
    os.environ.update(live.variables, DJANGO_SETTINGS_MODULE="spendweb.settings")
    django.setup()
    from ingest.ledger.models import Place, Project
    from pricing.book.load import current_book
    from pricing.plans.models import Plan, Seat
    from spendweb.accounts.models import Membership, Team, User
    from spendweb.cost_centres.rules import allocate

    start = datetime(first_day.year, first_day.month, 1, tzinfo=UTC)
    users = User.objects.bulk_create(User(email=f"dev{number}@example.com") for number in range(PEOPLE))
    teams = Team.objects.bulk_create(Team(name=f"Team {number}") for number in range(TEAMS))
    projects = Project.objects.bulk_create(Project(key=f"app{n}", name=f"app{n}") for n in range(PROJECTS))
    places = Place.objects.bulk_create(Place(user=user, project=projects[n % PROJECTS]) for n, user in enumerate(users))
    Membership.objects.bulk_create(
        Membership(user=user, team=teams[number % TEAMS], first_day=first_day) for number, user in enumerate(users)
    )
    plan = Plan.objects.create(name="Made-up plan", agent="codex")
    Seat.objects.bulk_create(Seat(user=user, plan=plan, valid_from=start, monthly_fee_usd=SEAT_USD) for user in users)
    for number, subject in enumerate((*teams, *projects[:10], *users[:50])):
        allocate(subject, f"Cost centre {number % TEAMS}", None, actor=None)

    values = {
        "users": [user.pk for user in users],
        "places": [place.pk for place in places],
        "cards": [current_book().tariff("anthropic", model, start).cards[-1].id for model in MODELS],
        **{"people": PEOPLE, "length": SESSION_REQUESTS, "start": start, "seconds": 27 * 24 * 3600},
    }
    usd = Decimal(PEOPLE * SEAT_USD)
    with live.connect() as connection:
        for first in range(0, requests, 100_000):
            with connection.transaction():
                batch = {"first": first, "last": min(first + 100_000, requests) - 1}
                usd += connection.execute(FILL, values | batch).fetchone()[0]
                connection.execute(
                    "DELETE FROM ledger_ledgerchange"
                )  # These sessions do not exist, so have no findings.
        connection.execute("ANALYZE")
    return round(usd, 2)


@contextmanager
def timed(live: Live, what: str) -> Iterator[None]:
    cpu, started = cpu_seconds(live), time.perf_counter()
    yield
    say(what, f"{time.perf_counter() - started:.1f} s, with {cpu_seconds(live) - cpu:.1f} s of server CPU")


def export(live: Live, path: str, state: str, usd: Decimal) -> None:
    for file_format, column in (("csv", "total_usd"), ("focus", "BilledCost")):
        with timed(live, f"Export the {state} month as {file_format}"):
            reply = live.send("GET", path, params={"format": file_format})
        rows = list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
        expect(f"The {file_format} total", sum(Decimal(row[column]) for row in rows), usd)
        expect("Streaming", reply.headers.get("transfer-encoding"), "chunked")
        say("", f"{len(rows):,} rows, {len(reply.content) / MB:.1f} MB")


def main(requests: int = 2_000_000) -> None:
    month = (datetime.now(UTC).date().replace(day=1) - timedelta(days=1)).replace(day=1)
    path = f"/api/v1/statements/{month:%Y-%m}"
    with tempfile.TemporaryDirectory(prefix="spendweb-bench-") as folder, Live(Path(folder)) as live:
        usd = fill(live, month, requests)
        print(f"With {requests:,} requests in the month", flush=True)
        export(live, path, "open", usd)
        with timed(live, "Close the month"):
            closed = live.call("POST", "/api/v1/statements", json={"month": f"{month:%Y-%m}"})
        expect("The closed total", Decimal(closed["total_usd"]), usd)
        export(live, path, "closed", usd)
        with timed(live, "The next month, with its adjustments"):
            following = live.call("GET", f"/api/v1/statements/{month + timedelta(days=31):%Y-%m}")
        expect("Adjustments", following["adjustments"], [])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
