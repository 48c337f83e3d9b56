"""Single requests, newest first."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from ingest.ledger.models import Column, Request
from ingest.records import TOKEN_CLASSES, Counted
from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.pages.review.scope import explains_bad_queries, read_scope
from spendweb.reports.evidence import matching_requests
from spendweb.reports.export import csv_response
from spendweb.reports.figures import plain
from spendweb.visibility import Viewer

ROWS_A_PAGE = 25
NAMES = {
    "id": "id",
    "user": "user__email",
    "project": "place__project__name",
    "session": "session__key",
    **{name: name for name in ("branch", "agent", "provider", "model", "column", "priced_by", "reason")},
}


@require_safe
@explains_bad_queries
def requests(request: HttpRequest) -> HttpResponseBase:
    scope = read_scope(request)
    matching = matching_requests(scope.period, scope.filters, scope.viewer).order_by("-occurred_at", "id")
    if scope.option("format", ("html", "csv"), "html") == "csv":
        return requests_csv(matching, scope.user, scope.viewer, f"requests-{scope.period.first}")
    # Counting millions of rows would take far longer than showing a page of them.
    number = scope.page_number()
    rows = list(matching.prefetch_related("user")[(number - 1) * ROWS_A_PAGE : number * ROWS_A_PAGE + 1])
    context = {
        "scope": scope,
        "rows": rows[:ROWS_A_PAGE],
        "newer_url": number > 1 and scope.url(page=str(number - 1)),
        "older_url": len(rows) > ROWS_A_PAGE and scope.url(page=str(number + 1)),
        "csv_url": scope.url(format="csv"),
        "sessions_url": scope.url_at(reverse("sessions")),
    }
    return render(request, "explore/requests.html", context)


def requests_csv(rows: QuerySet[Request], actor: User, viewer: Viewer, name: str) -> HttpResponseBase:
    record(actor, "exports", "exported", "Requests", after={"file": name})
    fields = ("occurred_at", "counted", "cost_usd", "list_value_usd", *NAMES.values(), *TOKEN_CLASSES)

    def lines() -> Iterator[list[Any]]:
        for row in rows.values(*fields).iterator(chunk_size=2000):
            column, is_counted = row["column"], row["counted"] != Counted.MISSING
            amounts = {
                Column.MEASURED: row["cost_usd"],
                Column.ESTIMATED: row["cost_usd"],
                Column.SUBSCRIPTION: row["list_value_usd"],
            }
            yield [
                row["occurred_at"].astimezone(viewer.zone).isoformat(),
                *(row[field] for field in NAMES.values()),
                *(row[each] if is_counted else "" for each in TOKEN_CLASSES),
                *(plain(usd) if each == column and usd is not None else "" for each, usd in amounts.items()),
            ]

    money = ("measured_usd", "estimated_usd", "subscription_list_value_usd_not_charged")
    return csv_response(f"{name}.csv", ("at", *NAMES, *(f"{each}_tokens" for each in TOKEN_CLASSES), *money), lines())
