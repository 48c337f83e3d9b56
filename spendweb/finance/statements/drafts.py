"""Builds the statement of an open month, with the adjustments for the closed months before it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

from spendweb.accounts.models import Organisation
from spendweb.finance import months
from spendweb.finance.statements import live, stored
from spendweb.finance.statements.content import Content, Line, summed
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.visibility import Viewer

# A FOCUS row is one day's usage at one price.
FOCUS_GROUPS = ("day", *live.USAGE_GROUPS, "card", "priced_by")


@dataclass(frozen=True)
class Draft:
    content: Content
    usage: list[Row]  # What its own month's usage lines were summed from.


def draft(month: Period, now: datetime, *, for_focus: bool = False) -> Draft:
    """It names no person, but a cost centre can be one person, so ask the policy before showing it."""
    organisation = Organisation.current()
    viewer, today = Viewer.system(organisation), now.astimezone(organisation.zone).date()
    query = ReportQuery.over(month, viewer.zone, *(FOCUS_GROUPS if for_focus else live.USAGE_GROUPS))
    usage = run_report(query, viewer).rows
    lines, bills = live.month_lines(month, usage, viewer, today)
    if month == stored.next_to_close():
        lines += summed(_adjustments(viewer, today))
    content = Content(
        month=month.first,
        organisation=organisation.name,
        time_zone=organisation.time_zone,
        lines=lines,
        tokens=live.tokens_beside(usage),
        bills=bills,
    )
    return Draft(content, usage)


def _adjustments(viewer: Viewer, today: date) -> Iterator[Line]:
    """The closed months as they stand now, less all that closed statements have already charged for them."""
    statements = list(stored.closed())
    span = Period(statements[0].month, months.of(statements[-1].month).last)
    usage = defaultdict(list)
    for row in run_report(ReportQuery.over(span, viewer.zone, "month", *live.USAGE_GROUPS), viewer).rows:
        usage[row.group["month"]].append(row)
    for statement in statements:
        yield from live.month_lines(months.of(statement.month), usage[statement.month], viewer, today)[0]
        yield from (Line(line.entry, -line.usd) for line in stored.content_of(statement, pooled=False).lines)
