"""Runs of whole days, and the instants that bound them in a time zone."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

EARLIEST_DAY, LATEST_DAY = date(2000, 1, 1), date(2099, 12, 31)
ONE_DAY = timedelta(days=1)

Unit = Literal["day", "week", "month", "quarter"]
LENGTHS: dict[Unit, relativedelta] = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
}


class BadQuery(ValueError):
    """A date, range, grouping or filter that makes no sense. The message is for the person who asked."""


def midnight(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time.min, zone)


@dataclass(frozen=True)
class Period:
    first: date
    last: date  # Inclusive.
    unit: Unit | None = None  # None for a custom range.

    def __post_init__(self) -> None:
        if self.last < self.first:
            raise BadQuery(f"The range ends on {self.last}, before it starts on {self.first}. Swap the dates.")
        if self.first < EARLIEST_DAY or self.last > LATEST_DAY:
            raise BadQuery(f"Dates must lie between {EARLIEST_DAY} and {LATEST_DAY}.")

    @classmethod
    def around(cls, day: date, unit: Unit) -> "Period":
        """The calendar day, week (from Monday), month or quarter that holds a day."""
        cls(day, day)  # Refuses a year that the arithmetic below would overflow.
        first = {
            "day": day,
            "week": day - timedelta(days=day.weekday()),
            "month": day.replace(day=1),
            "quarter": date(day.year, day.month - (day.month - 1) % 3, 1),
        }[unit]
        return cls(first, first + LENGTHS[unit] - ONE_DAY, unit)

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days=offset) for offset in range((self.last - self.first).days + 1)]

    def contains(self, other: "Period") -> bool:
        return self.first <= other.first and other.last <= self.last

    def previous(self) -> "Period":
        if self.unit:
            return Period.around(self.first - ONE_DAY, self.unit)
        return Period(self.first - (self.last - self.first) - ONE_DAY, self.first - ONE_DAY)

    def next(self) -> "Period":
        if self.unit:
            return Period.around(self.last + ONE_DAY, self.unit)
        return Period(self.last + ONE_DAY, self.last + (self.last - self.first) + ONE_DAY)

    def bounds(self, zone: ZoneInfo) -> tuple[datetime, datetime]:
        """Its first instant, and the first one after it."""
        return midnight(self.first, zone), midnight(self.last + ONE_DAY, zone)


ALWAYS = Period(EARLIEST_DAY, LATEST_DAY)
