"""A period beside the one before it, as the review and the Monday mail show it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from spendweb.reports import movement, wording
from spendweb.reports.anonymity import TooFewPeople
from spendweb.reports.columns import Column
from spendweb.reports.figures import Figures
from spendweb.reports.periods import EARLIEST_DAY, BadQuery, Period
from spendweb.reports.query import run_report, run_reports
from spendweb.reports.spec import Report, ReportQuery
from spendweb.visibility import Viewer

Grouping = tuple[str, ...]
Filters = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Comparison:
    movers_by: str
    reports: dict[Grouping, Report]
    earlier_period: Period | None  # None where the viewer may not see it.
    earlier_reports: dict[Grouping, Report]

    @property
    def totals(self) -> Figures:
        return self.reports[movement.GROUPING].totals

    @property
    def earlier_totals(self) -> Figures | None:
        return self.earlier_reports[movement.GROUPING].totals if self.earlier_period else None

    @property
    def is_empty(self) -> bool:
        return not self.reports[movement.GROUPING].rows

    def split(self) -> movement.Split | None:
        """None where there was no spend before, and so nothing to explain."""
        if not (self.earlier_totals and self.earlier_totals.spend_usd):
            return None
        return movement.split(self.earlier_reports[movement.GROUPING], self.reports[movement.GROUPING])

    def movers(self, column: Column) -> list[movement.Mover]:
        grouping = (self.movers_by,)
        if not (self.earlier_period and self.earlier_reports[grouping].rows):
            return []
        return movement.movers(self.earlier_reports[grouping], self.reports[grouping], self.movers_by, column)


def compare(
    period: Period, filters: Filters, viewer: Viewer, today: date, movers_by: str, also: Sequence[Grouping] = ()
) -> Comparison:
    """`also` names further reports of the period itself, which then share its scan."""

    def run(span: Period, groupings: Sequence[Grouping]) -> dict[Grouping, Report]:
        distinct = list(dict.fromkeys((movement.GROUPING, (movers_by,), *groupings)))
        query = ReportQuery.over(span, viewer.zone, **filters)
        return dict(zip(distinct, run_reports(query, viewer, distinct), strict=True))

    reports = run(period, also)
    try:
        earlier = period_before(period, today)
        comparison = Comparison(movers_by, reports, earlier, run(earlier, ()))
    except (TooFewPeople, BadQuery):  # The first days of the calendar have none before them.
        comparison = Comparison(movers_by, reports, None, {})
    _shorten_projects(*reports.values(), *comparison.earlier_reports.values())
    return comparison


def _shorten_projects(*reports: Report) -> None:
    """A remote's host is noise in a table or a legend, unless it is all that tells two projects apart."""
    rows = [row for report in reports for row in report.rows if "project" in row.group]
    short = {name: wording.project(name) for name in {row.labels["project"] for row in rows}}
    uses = Counter(short.values())
    for row in rows:
        name = row.labels["full project"] = row.labels["project"]
        if uses[short[name]] == 1:
            row.labels["project"] = short[name]


def period_before(period: Period, today: date) -> Period:
    """An unfinished period is set against as many days of the one before, or it would always look cheap."""
    previous = period.previous()
    if period.first <= today < period.last:
        return Period(previous.first, min(previous.last, previous.first + (today - period.first)))
    return previous


def opening_week(filters: Filters, viewer: Viewer, today: date) -> Period | None:
    """The last full week if it has usage, else the latest week that has; None where there is no usage at all."""
    this_week = Period.around(today, "week")
    last_week = this_week.previous()
    for span in (last_week, this_week):
        with suppress(TooFewPeople):
            if run_report(ReportQuery.over(span, viewer.zone, **filters), viewer).totals != Figures():
                return span
    history = ReportQuery.over(Period(EARLIEST_DAY, this_week.last), viewer.zone, "week", **filters)
    rows = run_report(history, viewer).rows
    weeks = [row.group["week"] for row in rows if not row.is_folded]
    return Period.around(max(weeks), "week") if weeks else last_week if rows else None
