"""Reads the cells that every CSV bill has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal

from spendweb.finance.readers.bill import Bill, text
from spendweb.sheets import Row, Sheet


@dataclass(frozen=True)
class CsvKind:
    signature: tuple[str, ...]  # The columns that identify it.
    required: tuple[str, ...]  # The other columns that it cannot be read without.
    optional: tuple[str, ...]
    read: Callable[[Sheet], Bill]
    other_headings: Mapping[str, tuple[str, ...]] | None = None

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        return dict.fromkeys((*self.signature, *self.required, *self.optional), ()) | dict(self.other_headings or {})


def name(row: Row, column: str) -> str:
    return text(row.text(column, max_length=10_000))


def amount(row: Row, column: str) -> Decimal:
    if (usd := row.decimal(column)) is None:
        raise row.error(column, "should be a number. Export the file again")
    return usd


def moment(row: Row, column: str) -> datetime:
    if (at := row.moment(column, UTC)) is None:
        raise row.error(column, "should be a date. If this row is a total, delete it")
    return at


def utc_day(row: Row, column: str) -> date:
    return moment(row, column).astimezone(UTC).date()
