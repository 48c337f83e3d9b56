"""Where a weekly or monthly budget is heading, by the method of the Forecast page."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import accumulate

from spendweb.budgets.models import Budget, Meter, Period
from spendweb.budgets.usage import DECIDING, BudgetUsage, counted, rows_by_budget
from spendweb.insights.forecast.history import MIX_DAYS, PriceLevels, days_before, history_of, rest_of_day
from spendweb.insights.forecast.method import MOST_WEEKS, trend_of
from spendweb.reports.query import ReportQuery, Row
from spendweb.visibility import TooFewPeople, Viewer


@dataclass(frozen=True)
class Forecast:
    totals: dict[date, Decimal]  # Expected by the end of each day, from today on.
    low: Decimal  # The range of the last total.
    high: Decimal
    crosses_on: date | None  # None if the limit holds, or is used up already.

    @property
    def total(self) -> Decimal:
        return self.totals[max(self.totals)]


def has_forecast(budget: Budget) -> bool:
    return budget.period in (Period.WEEK, Period.MONTH)


def forecasts(
    usages: Sequence[BudgetUsage], viewer: Viewer, now: datetime, only_user: int | None = None
) -> Iterator[tuple[BudgetUsage, Forecast]]:
    """For those that have enough history. `viewer` reads that history."""
    today = now.astimezone(viewer.zone).date()
    budgets = {usage.budget for usage in usages if has_forecast(usage.budget)}
    by_user = ("user",) if viewer.sees_people else ()

    def rows(days: int, *group_by: str) -> dict[tuple[Budget, int | None], list[Row]]:
        query = replace(ReportQuery.over(days_before(today, days), viewer.zone, *group_by, *by_user), only=DECIDING)
        with suppress(TooFewPeople):
            return {(budget, whose): own for budget, whose, own in rows_by_budget(budgets, query, viewer, only_user)}
        return {}

    daily, models = rows(7 * MOST_WEEKS, "day"), rows(MIX_DAYS, "provider", "model")
    prices = PriceLevels(today, viewer.zone)
    for usage in usages:
        budget, key = usage.budget, (usage.budget, usage.user_id)
        mix = models.get(key, []) if budget.meter == Meter.USD else []
        trend = trend_of(history_of(daily.get(key, []), partial(counted, budget), prices.of(mix)), today)
        if trend and usage.window.days:
            amounts = trend.daily(usage.window.days.last, rest_of_day(now.astimezone(viewer.zone)))
            totals = {day: _plus(usage, more) for day, more in zip(amounts, accumulate(amounts.values()), strict=True)}
            crossings = (day for day, total in totals.items() if total >= budget.limit > usage.used)
            rest = trend.range_of(amounts)
            yield usage, Forecast(totals, _plus(usage, rest.low), _plus(usage, rest.high), next(crossings, None))


def _plus(usage: BudgetUsage, more: float) -> Decimal:
    return usage.used + Decimal(f"{more:.2f}")
