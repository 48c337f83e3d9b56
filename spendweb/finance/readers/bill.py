"""A provider's export in one shape: charges and token counts by day."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import StrEnum

from django.utils.crypto import salted_hmac
from msgspec import Struct
from msgspec.structs import replace

from ingest.records import TOKEN_CLASSES

ZERO = Decimal(0)
MAX_USD = Decimal(10**9)
MAX_TOKENS = 10**16
MAX_TEXT_LENGTH = 200
SMALLEST_USD = Decimal("1e-15")  # Sums of amounts up to MAX_USD then fit Decimal's 28 digits.
YEARS = range(2001, 2099)
EMPTY_PAGE = "Empty page"  # The kind of a report whose days are all empty.


class BillError(ValueError):
    """The file cannot be imported. The message is for the person who sent it."""


class Category(StrEnum):
    USAGE = "usage"
    WEB_SEARCH = "web_search"
    OTHER = "other"
    SEATS = "seats"
    TAX = "tax"
    CREDIT = "credit"
    ALLOWANCE = "allowance"  # Usage that a plan covers, as a negative amount.


class Item(Struct, frozen=True, omit_defaults=True, order=True):
    """What a line is for, in the provider's words. It never holds a person's name or address."""

    category: Category = Category.USAGE
    model: str = ""
    description: str = ""  # Only for charges that are not tokens.
    workspace: str = ""
    api_key: str = ""
    tier: str = ""
    speed: str = ""
    geo: str = ""
    long_prompt: bool = False


class Line(Struct, frozen=True, omit_defaults=True):
    """The sum of a day's rows for one item. It is stored as JSON, so new fields need a default."""

    item: Item
    usd: Decimal = ZERO
    rounding_usd: Decimal = ZERO  # The most by which the provider's rounding of those rows can be off.
    tokens: dict[str, int] = {}  # By token class.


Days = dict[date, dict[Item, Line]]


@dataclass
class Bill:
    """A day without lines is a day on which the provider says that nothing was used."""

    provider: str
    kind: str
    money: Days = field(default_factory=lambda: defaultdict(dict))
    counts: Days = field(default_factory=lambda: defaultdict(dict))
    has_more: bool = False
    # Names each row or time bucket of a paged report, by day. A page can end in the middle of a day.
    page_keys: dict[date, set[str]] = field(default_factory=lambda: defaultdict(set))

    def charge(self, day: date, item: Item, usd: Decimal, rounding_usd: Decimal = ZERO) -> None:
        if not usd.is_finite() or usd.copy_abs() > MAX_USD:
            raise BillError(f"An amount on {day} is not a number of at most ${MAX_USD:,}. Export the file again.")
        _add(self.money, day, Line(item, usd.quantize(SMALLEST_USD), rounding_usd))

    def count(self, day: date, item: Item, tokens: Mapping[str, Decimal | int | None]) -> None:
        given = {name: count for name, count in tokens.items() if count}
        if not all(Decimal(count).is_finite() and 0 < count < MAX_TOKENS for count in given.values()):
            raise BillError(f"A token count on {day} is negative or impossibly large. Export the file again.")
        _add(self.counts, day, Line(item, tokens={name: round(count) for name, count in given.items()}))

    def note_page_key(self, day: date, key: object) -> None:
        """Only a hash is kept, as a report that is grouped by person has an email address in its keys."""
        self.page_keys[day].add(salted_hmac(__name__, repr(key), algorithm="sha256").hexdigest()[:16])

    def extend(self, other: "Bill") -> None:
        """Add another page or part of the same export."""
        for own, others in ((self.money, other.money), (self.counts, other.counts)):
            for day, lines in others.items():
                own.setdefault(day, {})
                for line in lines.values():
                    _add(own, day, line)

    @property
    def days(self) -> list[date]:
        return sorted(self.money.keys() | self.counts.keys())

    @property
    def usd_by_day(self) -> dict[date, Decimal]:
        return {day: sum((line.usd for line in self.money[day].values()), ZERO) for day in sorted(self.money)}


def require_usd(currency: str | None) -> None:
    if text(currency).upper() not in ("", "USD"):
        raise BillError(
            f"This bill is in {text(currency).upper()[:20]}, and Spendweb keeps US dollars only. "
            "Export it in USD, or convert its total and enter that as an invoice line."
        )


def text(value: str | None) -> str:
    """A name as it is stored. Anthropic writes `--` for none."""
    value = (value or "").replace("\0", "").strip()[:MAX_TEXT_LENGTH]
    return "" if value == "--" else value


def _add(days: Days, day: date, line: Line) -> None:
    if earlier := days[day].get(line.item):
        tokens = {name: earlier.tokens.get(name, 0) + line.tokens.get(name, 0) for name in TOKEN_CLASSES}
        line = replace(
            line,
            usd=earlier.usd + line.usd,
            rounding_usd=earlier.rounding_usd + line.rounding_usd,
            tokens={name: count for name, count in tokens.items() if count},
        )
    days[day][line.item] = line
