"""Single requests, newest first."""

import json
from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from ingest.ledger.models import Column
from ingest.records import TOKEN_CLASSES, Counted
from spendweb.audit.log import record
from spendweb.pages.review.scope import Scope, explains_bad_queries, read_scope
from spendweb.reports.evidence import all_requests, some_requests
from spendweb.reports.export import csv_name, csv_response
from spendweb.reports.figures import plain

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
    if scope.option("format", ("html", "csv"), "html") == "csv":
        return requests_csv(scope, csv_name("requests", scope.period), newest_first=True)
    context = {
        "scope": scope,
        **page_of_requests(scope, newest_first=True),
        "csv_url": scope.url(format="csv"),
        "sessions_url": scope.url_at(reverse("sessions")),
    }
    return render(request, "explore/requests.html", context)


def page_of_requests(scope: Scope, *, newest_first: bool) -> dict[str, Any]:
    """There is no count of pages, because counting millions of rows takes far longer than showing a few."""
    number = scope.page_number()
    offset = (number - 1) * ROWS_A_PAGE
    rows = some_requests(scope.query(), scope.viewer, offset, ROWS_A_PAGE + 1, newest_first=newest_first)
    return {
        "rows": rows[:ROWS_A_PAGE],
        "previous_url": number > 1 and scope.url(page=str(number - 1)),
        "next_url": len(rows) > ROWS_A_PAGE and scope.url(page=str(number + 1)),
    }


def requests_csv(scope: Scope, name: str, *, newest_first: bool) -> HttpResponseBase:
    record(scope.user, "exports", "exported", "Requests", after={"file": name})
    rows = all_requests(scope.query(), scope.viewer).order_by("-occurred_at" if newest_first else "occurred_at", "id")
    fields = ("occurred_at", "counted", "cost_usd", "list_value_usd", "tag_set__tags", *NAMES.values(), *TOKEN_CLASSES)

    def lines() -> Iterator[list[Any]]:
        for row in rows.values(*fields).iterator(chunk_size=2000):
            column, is_counted = row["column"], row["counted"] != Counted.MISSING
            amounts = {
                Column.MEASURED: row["cost_usd"],
                Column.ESTIMATED: row["cost_usd"],
                Column.SUBSCRIPTION: row["list_value_usd"],
            }
            yield [
                row["occurred_at"].astimezone(scope.viewer.zone).isoformat(),
                *(row[field] for field in NAMES.values()),
                *(row[each] if is_counted else "" for each in TOKEN_CLASSES),
                *(plain(usd) if each == column and usd is not None else "" for each, usd in amounts.items()),
                json.dumps(row["tag_set__tags"], ensure_ascii=False) if row["tag_set__tags"] else "",
            ]

    money = ("measured_usd", "estimated_usd", "subscription_list_value_usd_not_charged")
    return csv_response(name, ("at", *NAMES, *(f"{each}_tokens" for each in TOKEN_CLASSES), *money, "tags"), lines())
