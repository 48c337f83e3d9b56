"""The dated facts that a price book is made of. Money is in US dollars."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Protocol, TypeVar

from msgspec import Struct

TOKEN_METERS = ("input", "cache_read", "cache_write", "cache_write_long", "output")  # Per million tokens.
METERS = (*TOKEN_METERS, "web_search")  # A search is priced per thousand.
ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)  # The start of a price that has no known predecessor.
ANY_REGION = "*"
GLOBAL = "global"  # As a region. An empty region is not stated.


class Dated(Struct, frozen=True, kw_only=True):
    provider: str
    valid_from: datetime = ALWAYS
    valid_to: datetime | None = None  # Exclusive. Without it a row runs until the next of its key and origin.
    shipped: bool = False
    id: int | None = None


class Card(Dated, frozen=True, kw_only=True):
    """One price of a model: its rate card. A rate of None is not known, which is not the same as free."""

    model: str
    tier: str = ""
    speed: str = ""
    above_tokens: int = 0  # The card prices the whole of a request whose prompt is longer than this.
    input: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_long: Decimal | None = None
    output: Decimal | None = None
    web_search: Decimal | None = None


class Alias(Dated, frozen=True, kw_only=True):
    """Another name for a model, which may also say how it was served."""

    name: str
    model: str
    priced_as: str = ""  # The provider whose cards price it, where this one is only a gateway.
    tier: str = ""
    speed: str = ""
    geo: str = ""


class GeoMultiplier(Dated, frozen=True, kw_only=True):
    model: str = ""  # Empty covers the models that have no row of their own.
    geo: str
    factor: Decimal


class DefaultRegion(Dated, frozen=True, kw_only=True):
    """The region of the organisation's requests that do not name one."""

    geo: str


class TimeWindow(Dated, frozen=True, kw_only=True):
    """Hours of the week, in UTC, in which tokens cost a multiple of the card."""

    model: str
    weekdays: list[int]  # Monday is 1.
    hours: list[str]  # Such as "01:00-04:00".
    holidays: list[date]
    factor: Decimal

    def covers(self, at: datetime) -> bool:
        at = at.astimezone(UTC)
        if at.isoweekday() not in self.weekdays or at.date() in self.holidays:
            return False
        now = at.time()
        return any(
            start <= now < end if start < end else now >= start or now < end for start, end in map(span, self.hours)
        )


class Discount(Dated, frozen=True, kw_only=True):
    percent: Decimal


def span(hours: str) -> tuple[time, time]:
    """The two ends of "22:00-06:00". Raises ValueError for anything else."""
    start, end = (time(int(clock[:-3]), int(clock[-2:])) for clock in hours.split("-"))
    return start, end


class _Timed(Protocol):
    @property
    def valid_from(self) -> datetime: ...
    @property
    def valid_to(self) -> datetime | None: ...
    @property
    def shipped(self) -> bool: ...


Row = TypeVar("Row", bound=_Timed)


def in_force(rows: Iterable[Row], at: datetime) -> Row | None:
    """Of the rows that share a key: the latest custom one if it has not ended, else the built-in one."""
    latest = {row.shipped: row for row in sorted(rows, key=lambda row: row.valid_from) if row.valid_from <= at}
    for shipped in (False, True):
        row = latest.get(shipped)
        if row and (row.valid_to is None or at < row.valid_to):
            return row
    return None
