"""Fetches usage events from Cursor's Admin API, and sends them through the upload service like a team's export."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import QuerySet

from ingest.sources.cursor.reduce import ApiPage, read_page, reduce_pages
from ingest.sources.parts import Refused, Skipped
from ingest.uploads.models import Route
from spendweb.accounts.people import find_or_create
from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.models import AlertKind
from spendweb.connectors.models import CursorConnector
from spendweb.outbound import MAX_PAGES, Api, FetchError
from spendweb.receiving import receive

API_URL = "https://api.cursor.com"
PATH = "/teams/filtered-usage-events"
PAGE_SIZE = 1000
SENDER = "cursor@connector.invalid"  # The bot that owns events which name nobody.

INTERVAL = timedelta(hours=1)  # Cursor gathers its data hourly.
RETRY = timedelta(minutes=10)  # Also how long a fetch is left to the worker that began it.
RANGE = timedelta(days=3)  # Of one query. Cursor allows 30 days, but a query's events are held in memory.
OVERLAP = timedelta(hours=6)  # For events that Cursor adds late.
RECHECKED = timedelta(days=30)  # Fetched again once a day, because Cursor restates charges.
FAILURES_BEFORE_ALERT = 6
ADVICE = {
    401: "The key is wrong or revoked. Enter a new Admin API key.",
    403: "The key may not read usage. Enter a key that a team admin made.",
}


def fetch_due(now: datetime) -> bool:
    """Fetches the next range of each connector that is due. Returns whether any of them fetched something."""
    due = CursorConnector.objects.filter(next_fetch_at__lte=now)
    fetched = False
    for connector in due.order_by("pk"):
        if due.filter(pk=connector.pk).update(next_fetch_at=now + RETRY):  # No other worker has begun it.
            fetched |= _fetch_next_range(connector, now)
    return fetched


def _fetch_next_range(connector: CursorConnector, now: datetime) -> bool:
    row = CursorConnector.objects.filter(pk=connector.pk)
    start, now = connector.position, now.replace(second=0, microsecond=0)
    if connector.rechecked_on != now.date():
        start = max(connector.starts_at, min(start, now - RECHECKED))
    end = max(start, min(start + RANGE, now))
    try:
        parts = list(reduce_pages(_pages(connector.api_key, start, end))) if end > start else []
    except (FetchError, Refused) as error:
        _note_failure(connector, row, error, now)
        return False
    if parts:
        sender = find_or_create(SENDER, name="Cursor connector", is_bot=True)
        receive(sender, parts, Skipped(), route=Route.CONNECTOR, name=str(connector), is_collector=True)
    row.update(position=end, next_fetch_at=now, rechecked_on=now.date(), failures=0, error="")
    if end >= now:
        row.update(position=max(connector.starts_at, now - OVERLAP), next_fetch_at=now + INTERVAL, up_to_date_at=now)
    return True


def _pages(api_key: str, start: datetime, end: datetime) -> Iterator[ApiPage]:
    api = Api("Cursor", API_URL, auth=(api_key, ""), advice=ADVICE)
    # Both ends of the range are inclusive.
    query = {"startDate": int(start.timestamp()) * 1000, "endDate": int(end.timestamp()) * 1000 - 1}
    totals = set()
    for number in range(1, MAX_PAGES + 1):
        page = read_page(api.call("POST", PATH, query | {"page": number, "pageSize": PAGE_SIZE}))
        totals.add(page.total_usage_events_count)
        if len(totals) > 1:  # A new event moves the others to later pages, so one would be read twice.
            raise FetchError("Cursor added events during the fetch. Spendweb will try again.")
        yield page
        if not page.pagination.has_next_page:
            return
    raise FetchError(f"Cursor sent more than {MAX_PAGES:,} pages. Upload its CSV export instead.", permanent=True)


def _note_failure(connector: CursorConnector, row: QuerySet[CursorConnector], error: Exception, now: datetime) -> None:
    permanent = not isinstance(error, FetchError) or error.permanent
    asked = timedelta(seconds=getattr(error, "retry_after_seconds", None) or 0)
    failures = connector.failures + 1
    row.update(failures=failures, error=str(error), next_fetch_at=now + max(INTERVAL if permanent else RETRY, asked))
    if permanent or failures >= FAILURES_BEFORE_ALERT:
        raise_alert(
            AlertKind.CONNECTION,
            f"cursor:{connector.pk}:{now.date()}",
            title=f"Usage of {connector} cannot be fetched",
            body=f"{error} Until this is fixed, reports leave out the team’s new usage.",
            path="/settings/connectors",
            now=now,
        )
