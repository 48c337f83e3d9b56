"""Fetches Anthropic's and OpenAI's cost and usage reports each day, with an admin key."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import msgspec
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from spendweb.audit.log import record
from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.models import AlertKind
from spendweb.encryption import UnreadableSecret
from spendweb.finance import bills, providers
from spendweb.finance.models import AdminKey
from spendweb.finance.readers import Bill, BillError, JsonReader, anthropic, openai, read_json
from spendweb.outbound import Api, Arguments, FetchError

DAYS_BACK = 40  # Providers restate a month until about a week after it ends.
INTERVAL = timedelta(days=1)
RETRY_INTERVAL = timedelta(hours=1)
DAYS_PER_PAGE = 31
BASE_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
ADVICE = {
    400: "It refused the request or its page cursor.",
    401: "The key is wrong or was revoked. Enter a new one.",
    403: "This key may not read usage and costs. Enter an admin key, not an ordinary API key.",
    404: "This account has no such report. Import its export instead.",
    429: "It is limiting requests.",
}


@dataclass(frozen=True)
class _Report:
    path: str
    arguments: Arguments
    reader: JsonReader


class _Paging(msgspec.Struct):
    has_more: bool | None = None
    next_page: str | None = None


def _anthropic(secret: str, start: datetime, end: datetime) -> tuple[dict[str, str], list[_Report]]:
    days = {"starting_at": f"{start:%Y-%m-%dT%H:%M:%SZ}", "ending_at": f"{end:%Y-%m-%dT%H:%M:%SZ}"}
    costs = {"group_by[]": ["description", "workspace_id"]}
    usage = {"group_by[]": ["model", "workspace_id", "api_key_id", "service_tier", "context_window"]}
    return {"x-api-key": secret, "anthropic-version": "2023-06-01"}, [
        _Report("/v1/organizations/cost_report", days | costs, anthropic.read_cost_report),
        _Report("/v1/organizations/usage_report/messages", days | usage, anthropic.read_usage_report),
    ]


def _openai(secret: str, start: datetime, end: datetime) -> tuple[dict[str, str], list[_Report]]:
    days = {"start_time": int(start.timestamp()), "end_time": int(end.timestamp())}
    costs = {"group_by": ["line_item", "project_id"]}
    usage = {"group_by": ["model", "project_id", "api_key_id", "batch", "service_tier"]}
    return {"authorization": f"Bearer {secret}"}, [
        _Report("/v1/organization/costs", days | costs, openai.read_costs),
        _Report("/v1/organization/usage/completions", days | usage, openai.read_usage),
    ]


REPORTS = {"anthropic": _anthropic, "openai": _openai}


@transaction.atomic
def save_key(provider: str, account: str, secret: str, *, now: datetime, actor: object) -> AdminKey:
    """Replaces the account's earlier key, and makes a fetch due."""
    if not (secret.isascii() and secret.isprintable()) or " " in secret:
        raise ValidationError({"secret": "A key has no spaces or special characters. Copy it again."})
    account = bills.account_name(account)
    stored_keys().filter(provider=provider, account=account).delete()
    key = AdminKey.objects.create(provider=provider, account=account, secret=secret, next_fetch_at=now)
    record(actor, "bills", "saved admin key", key)
    return key


@transaction.atomic
def remove_key(key: AdminKey, *, actor: object) -> None:
    record(actor, "bills", "removed admin key", key)
    key.delete()


@transaction.atomic
def fetch_soon(key: AdminKey, *, now: datetime, actor: object) -> None:
    AdminKey.objects.filter(pk=key.pk).update(next_fetch_at=now)
    record(actor, "bills", "asked for a fetch", key)


def stored_keys() -> QuerySet[AdminKey]:
    """Without their secrets, so that a key that cannot be decrypted can still be listed and replaced."""
    return AdminKey.objects.defer("secret").order_by("provider", "account")


def fetch_due(clock: Callable[[], datetime]) -> None:
    for key in stored_keys().filter(next_fetch_at__lte=clock()):
        now, row = clock(), AdminKey.objects.filter(pk=key.pk)
        # Moving the time claims the key, and brings another attempt if this worker dies.
        if not row.filter(next_fetch_at=key.next_fetch_at).update(next_fetch_at=now + RETRY_INTERVAL):
            continue
        try:
            bills.import_fetched(_fetch(key, now), key.account, now)
        except (FetchError, BillError, UnreadableSecret) as error:
            row.update(failed_at=now, error=str(error), next_fetch_at=_next_attempt(error, now))
            _alert(key, error, now)
        else:
            row.update(fetched_at=now, failed_at=None, error="", next_fetch_at=now + INTERVAL)


def _fetch(key: AdminKey, now: datetime) -> Bill:
    """Whole days only, as today's figures are still growing."""
    end = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    headers, reports = REPORTS[key.provider](key.secret, end - timedelta(days=DAYS_BACK), end)
    api = Api(providers.name(key.provider), BASE_URLS[key.provider], headers, advice=ADVICE)
    costs, usage = (_all_pages(api, report) for report in reports)
    return Bill(key.provider, "Cost and usage reports", money=costs.money, counts=usage.counts)


def _all_pages(api: Api, report: _Report) -> Bill:
    def next_page(body: bytes) -> Arguments | None:
        try:
            paging = msgspec.json.decode(body, type=_Paging)
        except msgspec.DecodeError:
            raise FetchError(f"{api.name} sent a reply that is not a page of a report.") from None
        if paging.has_more and not paging.next_page:
            raise FetchError(f"{api.name} said that there is another page, but did not name it.")
        return {"page": paging.next_page} if paging.has_more else None

    whole = Bill("", "")
    arguments = {**report.arguments, "bucket_width": "1d", "limit": DAYS_PER_PAGE}
    for body in api.pages("GET", report.path, arguments, next_page):
        whole.extend(read_json(body, report.reader))
    return whole


def _needs_an_admin(error: Exception) -> bool:
    return isinstance(error, UnreadableSecret) or (isinstance(error, FetchError) and error.permanent)


def _next_attempt(error: Exception, now: datetime) -> datetime:
    asked = timedelta(seconds=getattr(error, "retry_after_seconds", None) or 0)
    return now + max(asked, INTERVAL if _needs_an_admin(error) else RETRY_INTERVAL)


def _alert(key: AdminKey, error: Exception, now: datetime) -> None:
    """Once for each run of failures. A short outage is not worth an alert."""
    if _needs_an_admin(error) or (key.fetched_at and now - key.fetched_at > 3 * INTERVAL):
        raise_alert(
            AlertKind.CONNECTION,
            f"bill-fetch:{key.pk}:{key.fetched_at}",
            title=f"{providers.name(key.provider)}’s bill could not be fetched",
            body=f"{error} The key is that of account {key.account}.",
            path="/month-end/fetching",
            now=now,
        )
