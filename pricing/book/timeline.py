"""How a model's rows follow and replace one another over time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import groupby

from pricing.book.models import DatedRow
from pricing.engine.rows import in_force


@dataclass
class Period:
    """A time in which one row applies, or none does."""

    start: datetime
    end: datetime | None
    row: DatedRow | None

    def holds(self, at: datetime) -> bool:
        return self.start <= at and (self.end is None or at < self.end)


class State(StrEnum):
    CURRENT = "current"
    FUTURE = "future"
    PAST = "past"
    REPLACED = "replaced"  # A custom row applies for all its dates.
    REMOVED = "removed"


@dataclass
class RowStatus:
    row: DatedRow
    until: datetime | None  # Its own end, or else the start of the next row of its origin.
    state: State


def periods(rows: Iterable[DatedRow]) -> list[Period]:
    """Takes rows that share a key."""
    live = [row for row in rows if not row.withdrawn]
    found: list[Period] = []
    for at in sorted({at for row in live for at in (row.valid_from, row.valid_to) if at}):
        row = in_force(live, at)
        if not found or found[-1].row != row:
            if found:
                found[-1].end = at
            found.append(Period(at, None, row))
    return found


def statuses(rows: Iterable[DatedRow], now: datetime) -> list[RowStatus]:
    """By key, and the latest first within each."""
    latest_first = sorted(rows, key=lambda row: (row.valid_from, not row.shipped), reverse=True)
    by_key = groupby(sorted(latest_first, key=lambda row: row.key), key=lambda row: row.key)
    return [status for _, group in by_key for status in _statuses(list(group), now)]


def _statuses(rows: Sequence[DatedRow], now: datetime) -> Iterable[RowStatus]:
    timeline = periods(rows)
    following: dict[bool, datetime] = {}
    for row in rows:
        if row.withdrawn:
            yield RowStatus(row, row.valid_to, State.REMOVED)
            continue
        until = row.valid_to or following.get(row.shipped)
        following[row.shipped] = row.valid_from
        own = [period for period in timeline if period.row == row]
        if any(period.holds(now) for period in own):
            state = State.CURRENT
        elif own and own[-1].start > now:
            state = State.FUTURE
        else:
            state = State.PAST if own else State.REPLACED
        yield RowStatus(row, until, state)
