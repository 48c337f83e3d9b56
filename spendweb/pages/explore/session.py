"""One agent session: how its context and its cost grew."""

from bisect import bisect_left
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

from django.db.models import Q
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from ingest.ledger.models import AgentSession
from ingest.records import MarkKind
from spendweb.pages.explore.request_list import page_of_requests, requests_csv
from spendweb.pages.review.scope import explains_bad_queries, read_scope
from spendweb.pages.review.tiles import tiles
from spendweb.pages.ui.charts import Chart, Series
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.columns import COLUMNS
from spendweb.reports.evidence import Turn, in_sight, turns
from spendweb.reports.export import csv_name, report_csv
from spendweb.reports.periods import ALWAYS
from spendweb.reports.query import ReportQuery, run_report, run_reports
from spendweb.visibility import Viewer

MOST_LABELLED_COMPACTIONS = 6


@require_safe
@explains_bad_queries
def session(request: HttpRequest, pk: int) -> HttpResponseBase:
    """A link from a list carries that list's period and filters, so that both show the same figures."""
    viewer = viewer_of(request)
    visible = AgentSession.objects.filter(viewer.owners()).defer("facts")
    shown = get_object_or_404(visible.select_related("user"), pk=pk)
    scope = read_scope(request, "session", pk, ALWAYS)
    query = in_sight(scope.query(), viewer)

    if table := scope.option("csv", ("", "requests", "model", "subagent"), ""):
        name = csv_name(f"session-{pk}-{table}", scope.period) if scope.has_period else f"session-{pk}-{table}.csv"
        if table == "requests":
            return requests_csv(scope, name, newest_first=False)
        query = replace(query, group_by=(table,))
        return report_csv(run_report(query, viewer), query, scope.user, name)

    by_model, by_project, by_subagent = run_reports(query, viewer, [("model",), ("project",), ("subagent",)])
    whole = run_report(in_sight(ReportQuery.over(ALWAYS, viewer.zone, session=[pk]), viewer), viewer).totals
    course = turns(query, viewer, by_model.totals.requests)
    marks = shown.marks.filter(kind=MarkKind.COMPACTION, started_at__gte=query.start, started_at__lt=query.end)
    compactions = list(marks.order_by("started_at").values_list("started_at", flat=True))
    split_tokens = sum(turn.split_tokens for turn in course)
    context = {
        "scope": scope,
        "session": shown,
        "projects": [row for row in by_project.rows if row.group["project"]],
        "totals": by_model.totals,
        "tiles": tiles(by_model),
        "whole": whole != by_model.totals and whole,
        "cache_share": sum(turn.cached_tokens for turn in course) / split_tokens if split_tokens else None,
        "largest_context": max((turn.context_tokens for turn in course if turn.context_tokens), default=None),
        "compactions": compactions,
        "charts": [chart for chart in (_context_chart(course, compactions), _running_chart(course)) if chart],
        "models": by_model.rows,
        "subagents": by_subagent.rows if any(row.group["subagent"] for row in by_subagent.rows) else [],
        "relatives": _relatives(shown, viewer),
        "csv": {name: scope.url(csv=name) for name in ("requests", "model", "subagent")},
        **page_of_requests(scope, newest_first=False),
    }
    return render(request, "explore/session.html", context)


def _context_chart(course: list[Turn], compactions: list[datetime]) -> Chart | None:
    series = [
        Series(
            name,
            [turn.number for turn in own],
            [turn.context_tokens for turn in own],
            "points" if by_subagent else "line",
            links=[f"/requests/{turn.id}" for turn in own],
            extra={"marker": {"size": 5}},
        )
        for name, by_subagent in (("Main agent", False), ("Sub-agents", True))
        if (own := [turn for turn in course if turn.context_tokens is not None and turn.by_subagent == by_subagent])
    ]
    name = "Compaction" if len(compactions) <= MOST_LABELLED_COMPACTIONS else ""
    numbers, times = [0, *(turn.number for turn in course)], [turn.at for turn in course]
    marks = [(name, numbers[bisect_left(times, at)] + 0.5) for at in compactions]
    return Chart("Prompt size by turn", series, "tokens", x_title="Turn", marks=marks) if series else None


def _running_chart(course: list[Turn]) -> Chart | None:
    """Dollars where there are any, and otherwise tokens."""
    running = {column: list(accumulate(getattr(turn, key) for turn in course)) for key, column in COLUMNS.items()}
    if not (used := [column for column, sums in running.items() if sums and sums[-1]]):
        return None
    numbers, unit = [turn.number for turn in course], used[0].unit
    series = [
        Series(column.label, numbers, running[column], "line", notes=list(map(column.words, running[column])))
        for column in used
        if column.unit == unit
    ]
    title = "Cumulative cost by turn" if unit == "usd" else "Cumulative tokens by turn"
    return Chart(title, series, unit, x_title="Turn", links=[f"/requests/{turn.id}" for turn in course])


def _relatives(shown: AgentSession, viewer: Viewer) -> list[tuple[str, AgentSession]]:
    keys = Q(key__in=[key for key in (shown.parent, shown.forked_from) if key])
    related = AgentSession.objects.filter(
        viewer.owners(), keys | Q(parent=shown.key) | Q(forked_from=shown.key), agent=shown.agent
    )

    def relation(other: AgentSession) -> str:
        if other.key in (shown.parent, shown.forked_from):
            return "Started by" if other.key == shown.parent else "Forked from"
        return "Sub-agent" if other.parent == shown.key else "Fork"

    return [(relation(other), other) for other in related.defer("facts").order_by("first_at")]
