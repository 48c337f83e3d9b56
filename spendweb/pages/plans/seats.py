"""The Seats page and its CSV."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import ROUND_HALF_UP
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from spendweb.audit.log import record
from spendweb.pages.review.scope import Scope, explains_bad_queries, read_scope
from spendweb.reports.export import FIGURE_HEADINGS, csv_name, csv_response, figure_cells
from spendweb.reports.fees import FEE_FILTERS, fees
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.reports.seats import Line, seat_report
from spendweb.reports.wording import CENT
from spendweb.visibility import TooFewPeople

PAGE_SIZE = 100
DEFAULT_DAYS = 30
HEADINGS = ("user", "agent", "plan", "from", "to", "fee_usd", "fee_if_seated_usd", "finding", *FIGURE_HEADINGS)


@require_safe
@explains_bad_queries
def seats(request: HttpRequest) -> HttpResponse:
    scope = _scope(request)
    report = seat_report(scope.period, scope.filters, scope.viewer, scope.today)
    held = [line for line in report.lines if line.seat_id]
    context: dict[str, Any] = {
        "scope": scope,
        "fees": fees(scope.period, scope.filters, scope.viewer, scope.today),
        "findings": report.findings,
        "page": Paginator(held, PAGE_SIZE).get_page(scope.page_number()),
        "csv_url": scope.url_at(reverse("seats-csv")),
    }
    with suppress(TooFewPeople):
        query = ReportQuery.over(scope.period, scope.viewer.zone, **scope.filters, column=["subscription"])
        used = run_report(query, scope.viewer)
        context |= {"totals": None if "subscription" in used.withheld else used.totals, "is_partial": used.is_partial}
    return render(request, "plans/seats.html", context)


@require_safe
@explains_bad_queries
def seats_csv(request: HttpRequest) -> HttpResponseBase:
    scope = _scope(request)
    report = seat_report(scope.period, scope.filters, scope.viewer, scope.today)
    record(scope.user, "exports", "exported", "Seats", after={"from": scope.period.first, "to": scope.period.last})
    return csv_response(csv_name("seats", scope.period), HEADINGS, map(_cells, report.lines))


def _cells(line: Line) -> list[Any]:
    """A fee that nobody paid has its own column, so that `fee_usd` adds up to what was paid."""
    fee = line.fee_usd.quantize(CENT, ROUND_HALF_UP)
    finding = f"{line.verdict}: {line.doubt}" if line.doubt else str(line.verdict)
    seat = [line.user.email, line.agent, line.plan, line.first, line.last]
    return [*seat, *((fee, "") if line.seat_id else ("", fee)), finding, *figure_cells(line.figures)]


def _scope(request: HttpRequest) -> Scope:
    """The review's scope, but a week is too short to judge a monthly fee, and a fee has no project or model."""
    scope = read_scope(request)
    is_dated = any(request.GET.get(name) for name in ("from", "on", "period"))
    period = scope.period if is_dated else Period(scope.today - timedelta(days=DEFAULT_DAYS - 1), scope.today)
    chosen = tuple(each for each in scope.chosen if each.dimension in FEE_FILTERS)
    return replace(scope, period=period, chosen=chosen, never_used=False, refusal=None)
