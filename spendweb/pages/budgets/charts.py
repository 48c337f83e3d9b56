"""A budget's chart, in the shape that its period calls for."""

from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import accumulate
from typing import Any

from spendweb.budgets.forecast import Forecast
from spendweb.budgets.models import Meter, Period
from spendweb.budgets.usage import BudgetUsage, counted, filters_of
from spendweb.budgets.windows import QUARTER_HOUR, ROLLING, start_of_quarter
from spendweb.pages.ui.charts import Chart, Series
from spendweb.reports import periods
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import TooFewPeople, Viewer

DAYS_SHOWN = 14
ROLLING_SHOWN: dict[str, timedelta] = {Period.LAST_HOUR: timedelta(days=1), Period.LAST_24H: timedelta(days=7)}


def budget_chart(usage: BudgetUsage, forecast: Forecast | None, reader: Viewer, now: datetime) -> Chart:
    budget = usage.budget
    if usage.window.days is None:
        title = f"Use in {budget.get_period_display().lower().replace('last', 'preceding')}"
        series = _rolling(usage, reader, now)
    elif budget.period == Period.DAY:
        title, series = "Use on each of the last days", _daily(usage, usage.window.days, reader)
    else:
        title, series = f"Use so far this {budget.period}", _cumulative(usage, usage.window.days, forecast, reader, now)
    return Chart(title, series, unit="usd" if budget.meter == Meter.USD else "tokens", levels=[("Limit", budget.limit)])


def _used_by(time: str, start: datetime, end: datetime, usage: BudgetUsage, reader: Viewer) -> dict[Any, Decimal]:
    query = ReportQuery(start, end, reader.zone, (time,), filters_of(usage.budget, usage.user_id))
    with suppress(TooFewPeople):
        rows = run_report(query, reader, labels=False).rows
        return {row.group[time]: counted(usage.budget, row.figures) for row in rows}
    return {}


def _daily(usage: BudgetUsage, today: periods.Period, reader: Viewer) -> list[Series]:
    days = periods.Period(today.last - timedelta(days=DAYS_SHOWN - 1), today.last)
    used = _used_by("day", *days.bounds(reader.zone), usage, reader)
    absent = Decimal(0) if reader.sees_people else None  # A day that was pooled with another is not a zero.
    return [Series("Used", days.days, [used.get(day, absent) for day in days.days])]


def _cumulative(
    usage: BudgetUsage, period: periods.Period, forecast: Forecast | None, reader: Viewer, now: datetime
) -> list[Series]:
    today = now.astimezone(reader.zone).date()
    used = _used_by("day", *period.bounds(reader.zone), usage, reader)
    past = [day for day in period.days if day < today]
    totals: list[Decimal | None] = [*accumulate(used.get(day, Decimal(0)) for day in past), usage.used]
    totals += [None] * (period.last - today).days
    series = [Series("Used", period.days, totals, kind="line")]
    if forecast and today < period.last:  # On the last day the line would have nowhere to go.
        points = [(today, usage.used), *list(forecast.totals.items())[1:]]
        series.append(Series("Forecast", [day for day, _ in points], [y for _, y in points], kind="line", dashed=True))
    return series


def _rolling(usage: BudgetUsage, reader: Viewer, now: datetime) -> list[Series]:
    budget, end = usage.budget, start_of_quarter(now)
    length, shown = ROLLING[budget.period], ROLLING_SHOWN[budget.period]
    start, width = end - shown - length, length // QUARTER_HOUR
    used = _used_by("quarter_hour", start, end, usage, reader)
    edges = [start + step * QUARTER_HOUR for step in range((end - start) // QUARTER_HOUR + 1)]
    before = [Decimal(0), *accumulate(used.get(edge, Decimal(0)) for edge in edges[:-1])]
    totals = [late - early for early, late in zip(before, before[width:], strict=False)]
    return [Series("Used", [*edges[width:], now], [*totals, usage.used], kind="line", extra={"mode": "lines"})]
