"""The forecast to the end of this month, this quarter and the next, and how it would have done in the past."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import pairwise
from operator import attrgetter

from spendweb.insights.forecast.history import MIX_DAYS, PriceLevels, days_before, history_of, rest_of_day
from spendweb.insights.forecast.method import MOST_WEEKS, Range, trend_of, weeks_needed
from spendweb.insights.forecast.what_if import WhatIf
from spendweb.reports.fees import fees
from spendweb.reports.figures import Figures, total
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.visibility import Filters, TooFewPeople, Viewer

MONTHS_TESTED = 6
SMALLEST_PRICE_CHANGE = 0.005
SUMS = ("measured_usd", "estimated_usd")


@dataclass(frozen=True)
class Horizon:
    name: str
    period: Period
    so_far: Figures
    usage: Range | None  # For the whole period, with what is already spent. None where the history is too short.
    weeks_needed: int
    seat_fees_usd: Decimal | None  # None where there are no seats, or they are withheld.
    usage_if: Range | None = None  # The same two under a what-if.
    seat_fees_if_usd: Decimal | None = None


@dataclass(frozen=True)
class PastMonth:
    period: Period
    forecast: Range  # As made on its first day.
    actual: float

    @property
    def error(self) -> float | None:
        return self.forecast.expected / self.actual - 1 if self.actual else None

    @property
    def held(self) -> bool:
        return self.forecast.low <= self.actual <= self.forecast.high


class Outlook:
    """It reads only what the viewer's own reports would show. While people are hidden, it cannot count them."""

    def __init__(self, filters: Filters, viewer: Viewer, now: datetime) -> None:
        self._filters, self._viewer, self._now = viewer.restrict(filters), viewer, now.astimezone(viewer.zone)
        self.today = self._now.date()
        self.counts_people = viewer.sees_in_full(self._filters)
        self.is_partial = False  # Some usage of hidden people is left out.
        by_user = ("user",) if self.counts_people else ()

        self._months = [Period.around(self.today, "month")]
        while len(self._months) <= MONTHS_TESTED:
            self._months.insert(0, self._months[0].previous())
        past = Period(self._months[0].first - timedelta(weeks=MOST_WEEKS), self.today)
        self._mix = self._rows(days_before(self.today, MIX_DAYS), "provider", "model", "agent", *by_user)
        self.recent = total(row.figures for row in self._mix)
        self.active_people = {row.group["user"] for row in self._mix if "user" in row.group}
        prices = PriceLevels(self.today, viewer.zone).of(self._mix)
        self.history = history_of(self._rows(past, "day", *by_user, only=SUMS), attrgetter("spend_usd"), prices)
        self.trend = trend_of(self.history, self.today)

    def horizons(self, what_if: WhatIf | None = None) -> list[Horizon]:
        quarter = Period.around(self.today, "quarter")
        periods = {"This month": self._months[-1], "This quarter": quarter, "Next quarter": quarter.next()}
        return [self._horizon(name, period, what_if) for name, period in periods.items()]

    def past_months(self) -> list[PastMonth]:
        """The whole months for which there was enough history."""
        found = []
        for month in self._months[:-1]:
            if trend := trend_of(self.history, month.first):
                actual = sum(self.history.amounts.get(day, 0) for day in month.days)
                found.append(PastMonth(month, trend.range_of(trend.daily(month.last)), actual))
        return found

    def price_changes(self) -> Iterator[tuple[date, float]]:
        """The coming days on which the recent mix of models gets another price, and the change as a share."""
        level, last = self.history.price_level, Period.around(self.today, "quarter").next().last
        for before, day in pairwise(Period(self.today, last).days):
            if abs(change := level(day) / level(before) - 1) >= SMALLEST_PRICE_CHANGE:
                yield day, change

    def _horizon(self, name: str, period: Period, what_if: WhatIf | None) -> Horizon:
        past = self._rows(Period(period.first, self.today), "column") if period.first <= self.today else []
        so_far, seat_fees = total(row.figures for row in past), self._fees(period)
        horizon = Horizon(name, period, so_far, None, weeks_needed(self.today, period.last), seat_fees)
        if not (self.trend and self.trend.reaches(period.last)):
            return horizon
        daily = self.trend.daily(period.last, rest_of_day(self._now))
        daily = {day: amount for day, amount in daily.items() if day >= period.first}
        horizon = replace(horizon, usage=self.trend.range_of(daily).plus(float(so_far.spend_usd)))
        if not what_if:
            return horizon
        changed = what_if.usage(daily, self.trend, self._mix, self._viewer)
        fees_today = self._fees(Period.around(self.today, "month")) or Decimal(0)
        return replace(
            horizon,
            usage_if=self.trend.range_of(changed).plus(float(so_far.spend_usd)),
            seat_fees_if_usd=(seat_fees or 0) + what_if.more_fees_usd(period, fees_today, self._mix, self._viewer),
        )

    def _fees(self, period: Period) -> Decimal | None:
        found = fees(period, self._filters, self._viewer, period.last)
        return found.usd if found else None

    def _rows(self, period: Period, *group_by: str, only: tuple[str, ...] = ()) -> list[Row]:
        query = replace(ReportQuery.over(period, self._viewer.zone, *group_by, **self._filters), only=only)
        with suppress(TooFewPeople):
            report = run_report(query, self._viewer, labels=False)
            self.is_partial |= report.is_partial or not report.withheld.isdisjoint(("measured", "estimated"))
            return report.rows
        self.is_partial = True
        return []
