"""The forecasting method: active people, times their usual week, spread over weekdays, at each day's prices.

It works in floats, as a forecast is not money that anyone owes.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import date, timedelta
from itertools import pairwise
from math import sqrt
from statistics import fmean, median

MOST_WEEKS = 12
RECENT_WEEKS = 3  # Their median ignores one holiday week, and follows a lasting change after two.
FEWEST_WEEKS_FOR_GROWTH = 4
FEWEST_WEEKS_FOR_RISE = 8
FEWEST_DAYS_USED = 3
# The weeks of history that are needed to look so many days ahead.
WEEKS_NEEDED = ((31, 2), (92, 4), (184, 8))

# Student's t for a range that holds 8 times in 10, by the degrees of freedom.
T_80 = (3.08, 1.89, 1.64, 1.53, 1.48, 1.44, 1.41, 1.40, 1.38, 1.37, 1.36)
MEDIAN_VARIANCE = 0.45  # Of the median of three weeks, as a share of one week's variance.
WEEKLY_DRIFT = 0.02  # Habits change, even where the past was perfectly steady.
GROWTH_DOUBT = 0.3
RISE_KEPT = 0.5  # A rise in each person's use may stop or go on, so half is expected and the range covers both.


@dataclass(frozen=True)
class History:
    amounts: Mapping[date, float]  # Days without usage may be absent.
    people: Mapping[date, Set[int]] = field(default_factory=dict)  # Who was active. Without it, no growth is assumed.
    price_level: Callable[[date], float] = lambda day: 1.0  # What the same usage costs on that day; today's is 1.


@dataclass(frozen=True)
class Range:
    expected: float
    low: float
    high: float

    def plus(self, amount: float) -> "Range":
        return Range(self.expected + amount, self.low + amount, self.high + amount)


@dataclass(frozen=True)
class Trend:
    """What a history says about the days from `today` on."""

    today: date
    weeks: int  # Of history.
    people: float  # Active in the last week.
    new_people_per_week: float
    per_person_week: float
    rise_per_week: float  # Of that amount. It is 0 unless nearly every week showed it.
    weekday_shares: list[float]
    weekly_noise: float  # The standard deviation of a week's amount, per person.
    price_level: Callable[[date], float]

    def reaches(self, last: date) -> bool:
        return self.weeks >= weeks_needed(self.today, last)

    def per_person(self, day: date) -> float:
        weeks_on = ((day - self.today).days + 11) / 7  # From the middle of the recent weeks.
        usual = max(self.per_person_week + RISE_KEPT * self.rise_per_week * weeks_on, self.per_person_week / 2)
        return usual * self.weekday_shares[day.weekday()] * self.price_level(day)

    def people_on(self, day: date) -> float:
        weeks_on = ((day - self.today).days + 4) / 7  # From the middle of the last week.
        # A fall in active people is more often a holiday season than a way to zero.
        return max(self.people + self.new_people_per_week * weeks_on, self.people / 2)

    def daily(self, last: date, rest_of_today: float = 1.0) -> dict[date, float]:
        days = (self.today + timedelta(days=number) for number in range((last - self.today).days + 1))
        return {
            day: self.people_on(day) * self.per_person(day) * (rest_of_today if day == self.today else 1)
            for day in days
        }

    def range_of(self, amounts: Mapping[date, float]) -> Range:
        """The sum of some days' expected amounts, within a range that should hold 8 times in 10."""
        expected = sum(amounts.values())
        weeks = sum(self.weekday_shares[day.weekday()] for day in amounts)
        if not (expected and self.per_person_week):
            return Range(expected, 0, expected + self.people * self.weekly_noise * weeks)
        weeks_ahead = fmean((day - self.today).days + 1 for day in amounts) / 7
        noise = self.weekly_noise / self.per_person_week * T_80[self.weeks - 2] * sqrt(1 / weeks + MEDIAN_VARIANCE)
        drift = WEEKLY_DRIFT * sqrt(weeks_ahead)
        growth = GROWTH_DOUBT * self.new_people_per_week * weeks_ahead / self.people_on(max(amounts))
        risen = RISE_KEPT * abs(self.rise_per_week) * (weeks_ahead + 1.5)
        margin = expected * (sqrt(noise**2 + drift**2 + growth**2) + risen / (self.per_person_week + risen))
        return Range(expected, max(expected - margin, 0), expected + margin)


def weeks_needed(today: date, last: date) -> int:
    return next((weeks for days, weeks in WEEKS_NEEDED if (last - today).days < days), MOST_WEEKS)


def trend_of(history: History, today: date) -> Trend | None:
    """From the whole weeks that end the day before `today`. None if the history is too short."""
    start = today - timedelta(weeks=MOST_WEEKS)
    used_on = [day for day, amount in history.amounts.items() if amount and day < today]
    count = min((today - min(used_on, default=today)).days // 7, MOST_WEEKS)
    if count < WEEKS_NEEDED[0][1] or sum(day >= start for day in used_on) < FEWEST_DAYS_USED:
        return None
    weeks = [[today - timedelta(days=7 * back - number) for number in range(7)] for back in range(count, 0, -1)]
    amounts = {day: history.amounts.get(day, 0) / history.price_level(day) for week in weeks for day in week}
    if not (total := sum(amounts.values())):
        return None

    people = [max(len(set().union(*(history.people.get(day, ()) for day in week))), 1) for week in weeks]
    growth = _growth(people)
    people_now = median(each + growth * back for back, each in enumerate(reversed(people[-RECENT_WEEKS:])))
    totals = [sum(amounts[day] for day in week) for week in weeks]
    per_person = [amount / active for amount, active in zip(totals, people, strict=True)]
    # Steps of the totals, less growth, so that weeks in which people were away count as noise too.
    usual = median(per_person[-RECENT_WEEKS:])
    pairs = zip(pairwise(totals), pairwise(people), strict=True)
    steps = [(after - before - growth * usual) / max(active) for (before, after), active in pairs]
    return Trend(
        today=today,
        weeks=count,
        people=max(people_now, 1),
        new_people_per_week=growth,
        per_person_week=usual,
        rise_per_week=_steady_rise(per_person),
        weekday_shares=[sum(v for day, v in amounts.items() if day.weekday() == n) / total for n in range(7)],
        weekly_noise=sqrt(fmean(step**2 for step in steps) / 2),
        price_level=history.price_level,
    )


def _growth(people: list[int]) -> float:
    """People gained each week. The median of short steps ignores a single jump, such as a team that joined at once."""
    if len(people) < FEWEST_WEEKS_FOR_GROWTH:
        return 0
    return median(_weekly_steps(people))


def _steady_rise(amounts: list[float]) -> float:
    """The weekly change, up or down, where at most one step disagrees. Noise or a single jump gives 0."""
    if len(amounts) < FEWEST_WEEKS_FOR_RISE:
        return 0
    steps = _weekly_steps(amounts)
    rise = median(steps)
    return rise if sum(step * rise <= 0 for step in steps) <= 1 else 0


def _weekly_steps(values: Sequence[float]) -> list[float]:
    apart = len(values) // FEWEST_WEEKS_FOR_GROWTH
    return [(after - before) / apart for before, after in zip(values, values[apart:], strict=False)]
