"""What a statement says. Closed ones are stored as JSON, so a new field needs a default."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from enum import StrEnum

from msgspec import Struct

# A prorated fee has endless digits, which would come out differently when its days are split in another way.
SMALLEST_USD = Decimal("1e-12")
NO_CHANGE_USD = Decimal("1e-9")


class Kind(StrEnum):
    MEASURED = "measured"
    ESTIMATED = "estimated"
    SEAT_FEES = "seat_fees"
    BILLED_NOT_SEEN = "billed_not_seen"

    @property
    def label(self) -> str:
        return "Billed but not seen" if self is Kind.BILLED_NOT_SEEN else self.replace("_", " ").capitalize()


class BillPart(StrEnum):
    """The detail of a line that was billed but not seen."""

    USAGE = "Usage"
    SEATS = "Seats"
    TAX = "Tax"
    CREDIT = "Credit"
    OTHER = "Other charges"


class Entry(Struct, frozen=True, order=True):
    """What an amount is for. It never names a person."""

    month: date  # An earlier month than the statement's makes it an adjustment.
    cost_centre: str
    kind: Kind
    provider: str = ""
    detail: str = ""  # The model, the seat's agent, or the part of the bill.


class Line(Struct, frozen=True):
    entry: Entry
    usd: Decimal  # Not rounded to cents.


class Tokens(Struct, frozen=True):
    """Usage that stands beside the money, and is in no total."""

    cost_centre: str
    subscription: int
    unpriced: int


class Billed(Struct, frozen=True):
    """A provider's bill, and the part of it that the cost centres' rows already hold."""

    provider: str
    billed_usd: Decimal
    seen_usd: Decimal
    is_partial: bool  # Spendweb has usage on days that the bill does not cover.


class Content(Struct, frozen=True, kw_only=True):
    month: date
    organisation: str
    time_zone: str
    lines: list[Line]
    tokens: list[Tokens]
    bills: list[Billed]
    is_pooled: bool = False
    withheld: list[str] = []  # The columns that lack something, because too few hidden people had it.


def summed(lines: Iterable[Line]) -> list[Line]:
    """One line for each entry, in order, without those that come to nothing."""
    sums: dict[Entry, Decimal] = defaultdict(Decimal)
    for line in lines:
        sums[line.entry] += line.usd
    return [Line(entry, usd.quantize(SMALLEST_USD)) for entry, usd in sorted(sums.items()) if abs(usd) >= NO_CHANGE_USD]
