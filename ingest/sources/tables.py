"""Reads the cells of an uploaded CSV export as allowed values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from ingest.sources.parts import Refused
from ingest.sources.values import MAX_TOKENS
from spendweb.sheets import Row, SheetError, stream_rows

T = TypeVar("T")


def read_table(
    data: bytes, columns: Mapping[str, Iterable[str]], required: Sequence[str], read: Callable[[Row], T]
) -> Iterator[T]:
    """A cell that cannot be read refuses the whole file, with its line and column, so that no spend is left out."""
    try:
        yield from map(read, stream_rows(data, columns, required))
    except SheetError as error:
        raise Refused(str(error)) from None


def whole_number(row: Row, column: str, lowest: int = 0, highest: int = MAX_TOKENS) -> int | None:
    text = row.text(column)
    if text.isascii() and text.isdecimal():
        number = int(text)
    elif (amount := row.decimal(column)) is None:
        return None
    elif (number := int(amount)) != amount:
        raise row.error(column, "is not a whole number")
    if not lowest <= number <= highest:
        raise row.error(column, f"is not between {lowest:,} and {highest:,}")
    return number
