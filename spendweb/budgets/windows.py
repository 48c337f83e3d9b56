"""The time range that a budget counts at a given moment."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import cast
from zoneinfo import ZoneInfo

from spendweb.budgets.models import Period
from spendweb.reports import periods

QUARTER_HOUR = timedelta(minutes=15)
ROLLING: dict[str, timedelta] = {Period.LAST_HOUR: timedelta(hours=1), Period.LAST_24H: timedelta(hours=24)}


@dataclass(frozen=True)
class Window:
    start: datetime
    end: datetime
    days: periods.Period | None = None  # None for a rolling window.


def window_at(period: str, now: datetime, zone: ZoneInfo) -> Window:
    if period in ROLLING:
        # It ends a little ahead, so that a laptop with a fast clock cannot avoid its limit.
        return Window(now.astimezone(UTC) - ROLLING[period], start_of_quarter(now) + 2 * QUARTER_HOUR)
    days = periods.Period.around(now.astimezone(zone).date(), cast(periods.Unit, period))
    return Window(*days.bounds(zone), days)


def start_of_quarter(at: datetime) -> datetime:
    at = at.astimezone(UTC)
    return at.replace(minute=at.minute - at.minute % 15, second=0, microsecond=0)
