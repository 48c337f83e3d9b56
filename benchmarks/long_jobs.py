"""How long the long jobs take, and how long another person's new usage waits meanwhile."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil

from benchmarks.measure import expect, peak_mb, repeating, say, seconds_of, settle
from benchmarks.organisation import Organisation, email
from tests.support.live import Live, with_descendants
from tests.support.usage import usage_record

BACKLOGS = (5_000, 150_000)
SHELL = """
from django.utils import timezone
from spendweb.accounts import erasure, merging
person = lambda email: User.objects.get(email=email)
"""
ADD_SEATS = """
from datetime import datetime, UTC
from pricing.plans import changes
from pricing.plans.models import Plan, Seat
from spendweb.accounts.people import find_or_create
plan = Plan.objects.filter(agent="codex").first()
for number in range(500):
    user = find_or_create(f"dev{number}@example.com")
    changes.save(Seat(user=user, plan=plan, valid_from=datetime(2020, 1, 1, tzinfo=UTC), monthly_fee_usd=20), None)
"""
# Copies of one small upload for each of many people. All but the first of each are duplicates, which is quickest to
# count, so that the time of choosing a batch shows.
ADD_BACKLOG = """
INSERT INTO uploads_uploadchunk (upload_id, user_id, received_at, body, size, state, attempts, error, new, updated,
    duplicate, someone_elses, skipped, links)
SELECT upload_id, u.id, received_at, body, size, 'waiting', 0, '', 0, 0, 0, 0, '{}', ''
FROM uploads_uploadchunk, generate_series(1, %s / 50), (SELECT id FROM accounts_user WHERE NOT is_erased LIMIT 50) u
WHERE upload_id = %s
"""


class Bystander:
    """Someone who sends one request at a time, and notes how long each takes to be counted."""

    def __init__(self, live: Live) -> None:
        self.live, self.token = live, live.push_token("bystander@example.com")
        self.waits: list[float] = []

    def send(self) -> str:
        started, record = time.monotonic(), usage_record(str(time.time_ns()), model="none")
        upload = self.live.call("POST", "/api/v1/usage", self.token, json={"records": [record]})["id"]
        while self.live.call("GET", f"/api/v1/uploads/{upload}", self.token)["state"] == "waiting":
            time.sleep(0.05)
        self.waits.append(time.monotonic() - started)
        return upload

    def watch(self, what: str, start: Callable[[], object]) -> None:
        self.waits = []
        with repeating(self.send, 0.5):
            start()
            seconds = seconds_of(lambda: settle(self.live))
        say(what, f"{seconds:.1f} s; another person's usage was visible within {max(self.waits):.1f} s")


def run(organisation: Organisation) -> None:
    """It changes prices and removes people, so it goes last."""
    peaks: list[float] = []

    def note_peaks() -> None:  # It runs every second, because Celery replaces a process that has grown.
        with suppress(psutil.NoSuchProcess, OSError, KeyError):
            peaks.extend(peak_mb(each.pid) for each in with_descendants(organisation.live.child("jobs-worker")))

    with repeating(note_peaks, 1):
        _run_jobs(organisation)
    say("Largest jobs-worker process", f"{max(peaks):.0f} MB")


def _run_jobs(organisation: Organisation) -> None:
    live, bystander = organisation.live, Bystander(organisation.live)
    now = datetime.now(UTC)

    def requests_of(**query: str) -> int:
        return live.spend(**query)["totals"]["requests"]

    def shell(code: str) -> None:
        live.manage("shell", "--command", SHELL + code)

    def change_price(model: str, days: int) -> None:
        rates = {"input": "4", "cache_read": "0.4", "cache_write": "5", "output": "20"}
        card = {"provider": "anthropic", "model": model, "valid_from": (now - timedelta(days)).isoformat()}
        live.call("POST", "/api/v1/prices", json=card | {"rates": rates})

    month = {"from": str((now - timedelta(30)).date()), "model": "claude-sonnet-4-6"}
    bystander.watch(f"Repricing a month, {requests_of(**month):,} requests", lambda: change_price(month["model"], 30))

    shell(ADD_SEATS)
    change_price("claude-haiku-4-5", 1)
    with live.connect() as connection:
        started = time.monotonic()
        while connection.execute("SELECT FROM book_repricing WHERE user_id IS NULL").rowcount:
            time.sleep(0.05)
    say("A day's new price behind 500 new seats", f"{time.monotonic() - started:.1f} s")
    settle(live)

    team = requests_of(team="Team 1")
    merge = f"merging.merge(person({email(1)!r}), person({email(2)!r}), actor=None)"
    bystander.watch(f"Merging a person with {requests_of(user=email(1)):,} requests", lambda: shell(merge))
    erase = f"erasure.erase(person({email(9)!r}), now=timezone.now(), actor=None)"
    bystander.watch(f"Erasing a person with {requests_of(user=email(9)):,} requests", lambda: shell(erase))
    expect("Their team's requests", requests_of(team="Team 1"), team)
    void = {"user": email(3), "reason": "A benchmark"}
    bystander.watch(
        f"Voiding {requests_of(user=email(3)):,} requests", lambda: live.call("POST", "/api/v1/voids", json=void)
    )

    for size in BACKLOGS:
        with live.connect() as connection:
            connection.execute(ADD_BACKLOG, [size, bystander.send()])
        say(f"A backlog of {size:,} small uploads", f"{size / seconds_of(lambda: settle(live)):,.0f} a second")
