"""The review's chart: one cost type over time, stacked by one dimension."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from spendweb.pages.review.scope import Scope
from spendweb.pages.ui.charts import GREY, Chart, Series
from spendweb.reports import wording
from spendweb.reports.columns import Column
from spendweb.reports.dimensions import dimension
from spendweb.reports.filters import NOT_GIVEN
from spendweb.reports.periods import LENGTHS, ONE_DAY, Period, Unit
from spendweb.reports.spec import POOLED, Report

MOST_SERIES = 7


def step_of(period: Period) -> Unit:
    length = (period.last - period.first).days
    return "day" if length < 125 else "week" if length < 750 else "month"


def timeline(report: Report, labels: dict[Any, str], scope: Scope, stack: str, shown: Column) -> Chart | None:
    """`report` is grouped by the period's step and by `stack`. None where the cost type holds nothing."""
    step = step_of(scope.period)
    amounts: dict[Any, dict[date, Any]] = defaultdict(lambda: defaultdict(int))
    for row in report.rows:
        if shown.is_used(row.figures):
            amounts[row.group[stack]][row.group[step]] += shown.amount(row.figures)
    if not amounts:
        return None
    ranked = sorted(amounts, key=lambda value: (value is POOLED, -sum(amounts[value].values())))
    named, rest = (ranked, []) if len(ranked) <= MOST_SERIES else (ranked[: MOST_SERIES - 1], ranked[MOST_SERIES - 1 :])
    stacks = [(labels.get(value) or NOT_GIVEN, amounts[value], GREY if value is POOLED else None) for value in named]
    if rest:
        others: dict[date, Any] = defaultdict(int)
        for value in rest:
            for start, amount in amounts[value].items():
                others[start] += amount
        stacks.append((f"{len(rest):,} others", others, GREY))

    bars = _bars(scope.period, step)
    parts = {
        start: "" if days.unit or step == "day" else f" ({wording.days(days.first, days.last)} only)"
        for start, days in bars.items()
    }
    series = [
        Series(
            name,
            list(bars),
            [by_start.get(start) for start in bars],
            notes=[shown.words(by_start[start]) + parts[start] if start in by_start else "" for start in bars],
            colour=colour,
        )
        for name, by_start, colour in stacks
    ]
    unit = "dollars" if shown.unit == "usd" else "tokens"
    title = f"{shown.label} {unit} by {step} and {dimension(stack).label.lower()}"
    return Chart(title, series, shown.unit, links=[scope.url_for(days) for days in bars.values()])


def _bars(period: Period, step: Unit) -> dict[date, Period]:
    """By the first day of each bar's week or month, the days that it covers. The outer bars may cover only some."""
    if step == "day":
        return {day: Period(day, day) for day in period.days}
    starts = {
        day - timedelta(days=day.weekday()) if step == "week" else day.replace(day=1): day for day in period.days[::-1]
    }
    bars = {}
    for start, first in sorted(starts.items()):
        last = start + LENGTHS[step] - ONE_DAY
        is_whole = first == start and last <= period.last
        bars[start] = Period(first, min(last, period.last), step if is_whole else None)
    return bars
