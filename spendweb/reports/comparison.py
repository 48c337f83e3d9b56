"""A period beside the one before it, as the review and the weekly email show it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from spendweb.reports import movement, wording
from spendweb.reports.columns import ESTIMATED, MEASURED, Column
from spendweb.reports.figures import Figures
from spendweb.reports.periods import EARLIEST_DAY, BadQuery, Period
from spendweb.reports.query import run_report, run_reports
from spendweb.reports.spec import POOLED, Grouping, Report, ReportQuery
from spendweb.visibility import Filters, TooFewPeople, Viewer

UNKNOWN_SHARE_MOVES_AT_MOST = 0.1
PRICED_SHARE_CHANGES_AT_MOST = 2  # As a factor.
NOT_IN_SPEND = (
    ("unpriced", "unpriced_tokens", "The cost of {} tokens is unknown"),
    ("subscription", "subscription_tokens", "A subscription covered {} tokens"),
    ("unpriced", "uncounted_requests", "Token counts are missing for {} requests"),
)


@dataclass(frozen=True)
class Mover:
    value: Any
    label: str
    before: Figures
    after: Figures

    def change(self, *columns: Column) -> Decimal:
        return Decimal(sum(Decimal(each.amount(self.after)) - Decimal(each.amount(self.before)) for each in columns))


@dataclass(frozen=True)
class Comparison:
    movers_by: str
    reports: dict[Grouping, Report]
    earlier_period: Period | None  # None where there is nothing that the period can be compared with.
    earlier_reports: dict[Grouping, Report]

    @property
    def report(self) -> Report:
        """The one that `movement` explains."""
        return next(iter(self.reports.values()))

    @property
    def totals(self) -> Figures:
        return self.report.totals

    @property
    def earlier_totals(self) -> Figures:
        return self.earlier_reports[self.movers_by,].totals if self.earlier_period else Figures()

    @property
    def had_usage(self) -> bool:
        return self.earlier_totals != Figures()

    @property
    def is_empty(self) -> bool:
        return not self.report.rows

    @property
    def uncertain(self) -> set[str]:
        """The cost types whose figure is not the true one in either period, because people are hidden."""
        reports = (self.report, *self.earlier_reports.values())
        return {key for report in reports for key in report.withheld | report.approximate}

    @property
    def compares_spend(self) -> bool:
        return MEASURED.key not in self.uncertain and covers_alike(self.earlier_totals, self.totals)

    def change(self, column: Column) -> str:
        """Such as `↑ 20% from $30.00`. It gives no percentage where that would pass an unknown cost off as a saving."""
        then, now = self.earlier_totals, self.totals
        if not self.had_usage or column.key in self.uncertain or not (column.is_used(then) or column.is_used(now)):
            return ""
        moved_away = not (column.is_used(now) or self.is_empty)
        if moved_away or (column.unit == "usd" and not self.compares_spend):
            return f"Was {column.text(then)}" if column.is_used(then) else ""
        change = wording.change(column.amount(now), column.amount(then))
        return f"{change} from {column.text(then)}" if column.is_used(then) else change

    @property
    def summary(self) -> str:
        """How usage changed, and what the dollars leave out."""
        then, now = self.earlier_totals, self.totals
        sentences = []
        if then.spend_usd and self.compares_spend:
            sentences.append(f"Spend went from {_spend(then)} to {_spend(now)}.")
        if not self.uncertain and (now.tokens or self.is_empty):
            sentences.append(f"Usage {wording.trend(now.tokens, then.tokens)}.")
        for key, name, words in NOT_IN_SPEND:
            was, amount = (wording.tokens(getattr(each, name)) if getattr(each, name) else "" for each in (then, now))
            if amount and key not in self.uncertain:
                sentences.append(f"{words.format(amount)}, against {was or 'none'} before.")
            elif was and key not in self.uncertain:
                sentences.append(f"{words.format(was)} in the earlier period only.")
        if self.uncertain:
            sentences.append(f"People are hidden, so {' and '.join(sorted(self.uncertain))} usage cannot be compared.")
        if not covers_alike(then, now):
            sentences.append("The two periods’ spend therefore cannot be compared.")
        return " ".join(sentences)

    def causes(self) -> list[movement.Cause]:
        """Empty where there was no spend before, or where it cannot be compared."""
        if not (self.earlier_totals.spend_usd and self.compares_spend):
            return []
        return movement.split(next(iter(self.earlier_reports.values())), self.report)

    def movers(self, column: Column) -> list[Mover]:
        """The groups that changed, largest change first. Either dollar column ranks by both together."""
        if not self.had_usage or column.key in self.uncertain or (column.unit == "usd" and not self.compares_spend):
            return []
        old, new = (
            {row.group[self.movers_by]: row for row in reports[self.movers_by,].rows}
            for reports in (self.earlier_reports, self.reports)
        )
        if POOLED in old or POOLED in new:  # Any group may have usage in the pool, so its change is unknown.
            return []
        ranked_by = (MEASURED, ESTIMATED) if column.unit == "usd" else (column,)
        movers = []
        for value, row in (old | new).items():
            before, after = (rows[value].figures if value in rows else Figures() for rows in (old, new))
            mover = Mover(value, row.labels[self.movers_by], before, after)
            if mover.change(*ranked_by) and (column.unit != "usd" or covers_alike(before, after)):
                movers.append(mover)
        return sorted(movers, key=lambda mover: (-abs(mover.change(*ranked_by)), mover.label))


def _spend(figures: Figures) -> str:
    estimated = f" ({ESTIMATED.text(figures)} of it estimated)" if figures.estimated_usd else ""
    return wording.usd(figures.spend_usd) + estimated


def covers_alike(then: Figures, now: Figures) -> bool:
    """Whether the dollars of both cover a similar share of their usage, so that their difference means something."""
    if Figures() in (then, now):
        return True

    def unknown_share(each: Figures) -> float:
        tokens = each.unpriced_tokens / (each.unpriced_tokens + each.priced_tokens or 1)
        return max(tokens, each.uncounted_requests / (each.requests or 1))

    if abs(unknown_share(now) - unknown_share(then)) > UNKNOWN_SHARE_MOVES_AT_MOST:
        return False
    low, high = sorted(each.priced_tokens / (each.tokens or 1) for each in (then, now))
    are_opposite = (now.priced_tokens - then.priced_tokens) * (now.subscription_tokens - then.subscription_tokens) < 0
    return not (are_opposite and high >= PRICED_SHARE_CHANGES_AT_MOST * low)


def compare(
    period: Period, filters: Filters, viewer: Viewer, today: date, movers_by: str, also: Sequence[Grouping] = ()
) -> Comparison:
    """`also` names further reports of the period itself, which then share its scan."""
    explained = movement.GROUPING if viewer.sees_in_full(viewer.restrict(filters)) else movement.HIDDEN_GROUPING

    def run(span: Period, groupings: Sequence[Grouping]) -> dict[Grouping, Report]:
        distinct = list(dict.fromkeys((explained, (movers_by,), *groupings)))
        query = ReportQuery.over(span, viewer.zone, **filters)
        return dict(zip(distinct, run_reports(query, viewer, distinct), strict=True))

    reports = run(period, also)
    comparison = Comparison(movers_by, reports, None, {})
    if period.first <= today and not comparison.report.is_partial:
        with suppress(TooFewPeople, BadQuery):  # The first days of the calendar have none before them.
            earlier = period_before(period, today)
            if not (found := run(earlier, ()))[explained].is_partial:
                comparison = Comparison(movers_by, reports, earlier, found)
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
    """An unfinished period is compared with as many days of the one before, or it would always look cheap."""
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
    weeks = [row.group["week"] for row in run_report(history, viewer, labels=False).rows]
    return Period.around(max(weeks), "week") if weeks else None
