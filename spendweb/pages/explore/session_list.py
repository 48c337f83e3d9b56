"""Agent sessions by cost."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from ingest.ledger.models import AgentSession
from spendweb.audit.log import record
from spendweb.pages.review.scope import Scope, explains_bad_queries, read_scope
from spendweb.reports.evidence import in_sight
from spendweb.reports.export import FIGURE_HEADINGS, csv_name, csv_response, figure_cells
from spendweb.reports.figures import Figures
from spendweb.reports.filters import NONE
from spendweb.reports.query import ReportQuery, Row, run_report

ROWS_A_PAGE = 25
ROWS_AT_ONCE = 1000


class Line(NamedTuple):
    session: AgentSession | None
    projects: list[str]  # Those of the requests in the line, which may be only some of the session's.
    figures: Figures


@require_safe
@explains_bad_queries
def sessions(request: HttpRequest) -> HttpResponseBase:
    scope = read_scope(request)
    query = in_sight(scope.query("session"), scope.viewer)
    if scope.option("format", ("html", "csv"), "html") == "csv":
        return _csv(scope, query)
    number = scope.page_number()
    one_page = replace(query, limit=ROWS_A_PAGE, offset=(number - 1) * ROWS_A_PAGE)
    report = run_report(one_page, scope.viewer, labels=False)
    context = {
        "scope": scope,
        "lines": _lines(report.rows, query, scope),
        "totals": report.totals,
        "page": Paginator(range(report.row_count), ROWS_A_PAGE).get_page(number),
        "csv_url": scope.url(format="csv"),
        "requests_url": scope.url_at(reverse("requests")),
        "sessionless_url": scope.url_at(reverse("requests"), session=NONE),
    }
    return render(request, "explore/sessions.html", context)


def _lines(rows: list[Row], query: ReportQuery, scope: Scope) -> list[Line]:
    ids = [row.group["session"] for row in rows if row.group["session"]]
    found = AgentSession.objects.select_related("user").defer("facts").in_bulk(ids)
    by_project = replace(query, group_by=("session", "project"), filters={**query.filters, "session": ids})
    projects = defaultdict(list)
    for row in run_report(by_project, scope.viewer).rows:
        projects[row.group["session"]].append(row.labels["project"])
    return [Line(found.get(row.group["session"]), projects[row.group["session"]], row.figures) for row in rows]


def _csv(scope: Scope, query: ReportQuery) -> HttpResponseBase:
    rows, period = run_report(query, scope.viewer, labels=False).rows, scope.period
    record(scope.user, "exports", "exported", "Agent sessions", after={"from": period.first, "to": period.last})

    def cells(line: Line) -> list[Any]:
        if not (session := line.session):
            return ["No session", "", "", "", "", *figure_cells(line.figures)]
        started = session.first_at.astimezone(scope.viewer.zone).isoformat() if session.first_at else ""
        projects = ", ".join(line.projects)
        return [session.key, session.agent, session.user.email, projects, started, *figure_cells(line.figures)]

    def lines() -> Iterator[list[Any]]:
        for start in range(0, len(rows), ROWS_AT_ONCE):
            yield from map(cells, _lines(rows[start : start + ROWS_AT_ONCE], query, scope))

    headings = ("session", "agent", "user", "project", "started_at", *FIGURE_HEADINGS)
    return csv_response(csv_name("sessions", period), headings, lines())
