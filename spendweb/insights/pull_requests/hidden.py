"""The cost of pull requests while people are hidden: one fixed total for each calendar month.

A pull request is usually one person's work, and other ranges or filters could be subtracted from each other.
"""

from collections.abc import Iterable
from dataclasses import replace

from spendweb.insights.pull_requests.attribution import Attribution
from spendweb.insights.pull_requests.costs import ALWAYS, Summary, costs
from spendweb.insights.stored import over
from spendweb.reports.columns import COLUMNS
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.visibility import Viewer

MOST_MONTHS = 12


def monthly_summaries(period: Period, viewer: Viewer) -> list[tuple[Period, Summary | None]]:
    """The last months that the period touches and that have pull requests. None is a month that is withheld."""
    attribution, month, found = Attribution(), Period.around(period.last, "month"), []
    for _ in range(MOST_MONTHS):
        summary, is_shown = _summary(month, viewer, attribution)
        if summary.merged or summary.closed:
            found.append((month, summary if is_shown else None))
        if month.first <= period.first:
            break
        month = month.previous()
    return found[::-1]


def _summary(month: Period, viewer: Viewer, attribution: Attribution) -> tuple[Summary, bool]:
    system, query = Viewer.system(), ReportQuery.over(month, viewer.zone)
    found = [cost for cost in costs(query, system, attribution) if cost.rows]
    merged, closed = ([row for cost in found if cost.is_merged is side for row in cost.rows] for side in (True, False))
    summary = Summary.of(found)
    if not (found and _may_show([*merged, *closed], viewer)):
        return summary, False

    # A report gives the month's usage of the same projects, so its difference from this total must be safe too.
    ids = {cost.pull_request.pk for cost in found}
    whole = over(attribution.table(), ReportQuery.over(ALWAYS, viewer.zone), "pull_request", "month", "user", "project")
    rows = run_report(whole, system, labels=False).rows
    worked_in = {row.group["project"] for row in rows if row.group["pull_request"] in ids}
    differing = [row for row in rows if (row.group["pull_request"] in ids) != (row.group["month"] == month.first)]
    is_shown = _may_show(differing, viewer) and _may_show(
        (r for r in differing if r.group["project"] in worked_in), viewer
    )
    has_parts = _may_show(merged, viewer) and _may_show(closed, viewer)
    return summary if has_parts else replace(summary, abandoned=None), is_shown


def _may_show(rows: Iterable[Row], viewer: Viewer) -> bool:
    rows = list(rows)
    adders = ({row.group["user"] for row in rows if column.amount(row.figures)} for column in COLUMNS.values())
    return all(map(viewer.may_show_total, adders))
