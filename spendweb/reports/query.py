"""Runs a report for a viewer. Pages, API, CSV, mail and budgets all come through here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from spendweb.reports.fetch import fetch
from spendweb.reports.figures import total
from spendweb.reports.filters import add_labels
from spendweb.reports.hidden import hidden_reports
from spendweb.reports.spec import Grouping, Report, ReportQuery, Row
from spendweb.visibility import Viewer

__all__ = ["Report", "ReportQuery", "Row", "run_report", "run_reports"]


def run_report(query: ReportQuery, viewer: Viewer, *, labels: bool = True) -> Report:
    """Raises PermissionDenied, with a message to show, for what the viewer may not see."""
    return run_reports(query, viewer, [query.group_by], labels=labels)[0]


def run_reports(
    query: ReportQuery, viewer: Viewer, groupings: Sequence[Grouping], *, labels: bool = True
) -> list[Report]:
    """The same range and filters, grouped in several ways, in few scans."""
    query = replace(query, filters=viewer.restrict(query.filters))
    if viewer.sees_in_full(query.filters):
        reports = _exact_reports(query, viewer, groupings)
    else:
        reports = hidden_reports(query, viewer, groupings)
        for report in reports:
            rows = _in_order(report.rows, query)
            report.rows = rows if query.limit is None else rows[query.offset : query.offset + query.limit]
    for report, grouping in zip(reports, groupings, strict=True):
        if not grouping:
            report.rows, report.row_count = [], 0
    if labels:
        add_labels([row for report in reports for row in report.rows], query.own_dimensions)
    return reports


def _exact_reports(query: ReportQuery, viewer: Viewer, groupings: Sequence[Grouping]) -> list[Report]:
    found = fetch(query, groupings, viewer)
    if query.limit is None:
        totals = total(row.figures for row in min((rows for rows, _ in found), key=len))
        return [Report(rows if query.only else _in_order(rows, query), totals, len(rows)) for rows, _ in found]
    totals = _exact_reports(replace(query, limit=None), viewer, [()])[0].totals
    return [Report(rows, totals, row_count) for rows, row_count in found]


def _in_order(rows: list[Row], query: ReportQuery) -> list[Row]:
    names = rows[0].group if rows and query.limit is None else ()
    times = [name for name in names if query.dimension(name).is_time]

    def position(row: Row) -> tuple[Any, ...]:
        return [row.group[name] for name in times], row.is_pooled, -row.figures.spend_usd, -row.figures.tokens

    return sorted(rows, key=position)  # Ties keep the order of the SQL.
