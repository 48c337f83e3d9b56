"""The form of a statement that is shown while people are hidden."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime

from msgspec.structs import replace

from spendweb.finance import months
from spendweb.finance.reconciliation.waterfall import hidden_providers
from spendweb.finance.statements import live, stored
from spendweb.finance.statements.content import Content, Entry, Kind, Line, summed
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.reports.spec import POOLED
from spendweb.visibility import TooFewPeople, Viewer

ADJUSTMENTS = "adjustments"


def pooled(full: Content, now: datetime) -> Content:
    """Its usage is the same sums of cells as any report's, so that the two cannot be subtracted."""
    viewer, month = Viewer.lead(hide_people=True), months.of(full.month)
    usage, withheld = _usage(month, viewer)
    seats = _seats(month, viewer, now.astimezone(viewer.zone).date())
    if seats is None:
        withheld.add(Kind.SEAT_FEES.value)
    # The bill less what was not seen is our own figure for that provider.
    hidden = hidden_providers(month, viewer) if full.bills else set()
    bills = [bill for bill in full.bills if bill.provider not in hidden and seats is not None]
    if len(bills) < len(full.bills):
        withheld.add(Kind.BILLED_NOT_SEEN.value)
    shown = {bill.provider for bill in bills}
    own = [line for line in full.lines if line.entry.month == full.month and line.entry.kind == Kind.BILLED_NOT_SEEN]
    adjustments = [line for line in full.lines if line.entry.month != full.month]
    showable = list(_adjustments(adjustments))
    if len(showable) < len(adjustments):
        withheld.add(ADJUSTMENTS)
    lines = [*live.usage_lines(month, usage), *(seats or ()), *(line for line in own if line.entry.provider in shown)]
    return replace(
        full,
        lines=summed(lines) + summed(showable),
        tokens=live.tokens_beside(usage),
        bills=bills,
        is_pooled=True,
        withheld=sorted(withheld),
    )


def _usage(month: Period, viewer: Viewer) -> tuple[list[Row], set[str]]:
    try:
        report = run_report(ReportQuery.over(month, viewer.zone, "cost_centre"), viewer)
    except TooFewPeople:
        return [], {"measured", "estimated", "subscription", "unpriced"}
    return report.rows, set(report.withheld)


def _seats(month: Period, viewer: Viewer, today: date) -> list[Line] | None:
    """None where too few people have a seat at all."""
    lines, holders = [], defaultdict(set)
    for user_id, line in live.seat_lines(month, viewer, today):
        lines.append(line)
        holders[line.entry.cost_centre].add(user_id)
    # The smallest cost centres are pooled, and take in the next ones until the pool is large enough.
    by_size = sorted(holders, key=lambda name: (viewer.may_show_total(holders[name]), len(holders[name]), name))
    for count in range(len(by_size) + 1):
        pool, rest = by_size[:count], by_size[count:]
        groups = [set().union(*(holders[name] for name in pool)), *(holders[name] for name in rest)]
        if all(map(viewer.may_show_total, groups)):
            names = dict.fromkeys(pool, str(POOLED)) | {name: name for name in rest}
            return [Line(Entry(month.first, names[line.entry.cost_centre], Kind.SEAT_FEES), line.usd) for line in lines]
    return None


def _adjustments(lines: list[Line]) -> Iterator[Line]:
    """One late upload is often all there is, so adjustments name no cost centre, provider or model."""
    statements = stored.closed().filter(month__in={line.entry.month for line in lines})
    withheld = {each.month: stored.content_of(each, pooled=True).withheld for each in statements}
    for line in lines:
        if line.entry.kind not in withheld[line.entry.month]:
            yield Line(Entry(line.entry.month, str(POOLED), line.entry.kind), line.usd)
