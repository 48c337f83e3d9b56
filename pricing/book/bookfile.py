"""The format of the built-in price book, in which an admin can also upload a newer one."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import islice
from typing import Any, Literal

import msgspec
from django.core.exceptions import ValidationError
from msgspec import Struct, field

from pricing.book.models import Alias, Card, DatedRow, GeoMultiplier, TimeWindow
from pricing.book.validation import check_row, check_sequence, question_low_rates
from pricing.engine.rows import ALWAYS

MAX_ROWS = 20_000


class _Entry(Struct, kw_only=True, forbid_unknown_fields=True):
    """An instant is a date, which means midnight UTC, or a date and time with its offset."""

    valid_from: str = field(default="", name="from")
    valid_to: str = field(default="", name="until")
    source: str = ""  # Else the model's, else the provider's.


class _Card(_Entry, kw_only=True):
    tier: str = ""
    speed: str = ""
    above_tokens: int = field(default=0, name="above")
    input: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_long: Decimal | None = None
    output: Decimal | None = None
    web_search: Decimal | None = None


class _Alias(_Entry, kw_only=True):
    name: str
    tier: str = ""
    speed: str = ""
    geo: str = ""


class _Region(_Entry, kw_only=True):
    geo: str
    factor: Decimal


class _Window(_Entry, kw_only=True):
    weekdays: list[int]
    hours: list[str]
    holidays: list[date] = []
    factor: Decimal


_TABLES: dict[type[_Entry], type[DatedRow]] = {_Card: Card, _Alias: Alias, _Region: GeoMultiplier, _Window: TimeWindow}


class _Model(Struct, forbid_unknown_fields=True):
    cards: list[_Card]
    source: str = ""
    checked: date | None = None  # Else the day on which the book was published.
    aliases: list[str | _Alias] = []
    regions: list[_Region] = []
    windows: list[_Window] = []


class _Provider(Struct, forbid_unknown_fields=True):
    models: dict[str, _Model]
    source: str = ""
    regions: list[_Region] = []


class Header(Struct):
    format: Literal[1]
    published: date
    credit: str


class BookFile(Header, forbid_unknown_fields=True):
    providers: dict[str, _Provider]

    def rows(self) -> Iterator[DatedRow]:
        for provider, listing in self.providers.items():
            for region in listing.regions:
                yield _row(region, listing.source, provider=provider, checked_on=self.published)
            for name, model in listing.models.items():
                aliases = [_Alias(name=alias) if isinstance(alias, str) else alias for alias in model.aliases]
                common = {"provider": provider, "model": name, "checked_on": model.checked or self.published}
                for entry in (*model.cards, *aliases, *model.regions, *model.windows):
                    yield _row(entry, model.source or listing.source, **common)


def read(content: bytes, *, low_rates_meant: bool = False) -> tuple[BookFile, list[DatedRow]]:
    """Checks every row, and raises a ValidationError that names the first fault."""
    try:
        book = msgspec.json.decode(content.decode("utf-8-sig"), type=BookFile)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise ValidationError(f"This is not a Spendweb price list: {error}.") from None
    if "\0" in book.credit:
        raise ValidationError("The credit holds a NUL character.")
    rows = list(islice(book.rows(), MAX_ROWS + 1))
    if not 0 < len(rows) <= MAX_ROWS:
        raise ValidationError(f"A price list holds between 1 and {MAX_ROWS:,} prices, aliases and multipliers.")
    sequences = defaultdict(list)
    try:
        for row in rows:
            check_row(row)
            if isinstance(row, Card) and not low_rates_meant:
                question_low_rates(row)
            sequences[type(row), row.key].append(row)
        for row, *others in sequences.values():
            check_sequence([row, *others])
    except ValidationError as error:
        name, messages = next(iter(error.message_dict.items()))
        raise ValidationError(f"The {row._meta.verbose_name} for {row}, {name}: {messages[0]}") from None
    return book, rows


def _row(entry: _Entry, source: str, **common: Any) -> DatedRow:
    fields = msgspec.structs.asdict(entry) | common
    fields["valid_from"] = _instant(entry.valid_from) if entry.valid_from else ALWAYS
    fields["valid_to"] = _instant(entry.valid_to) if entry.valid_to else None
    return _TABLES[type(entry)](**fields | {"source": entry.source or source, "shipped": True})


def _instant(text: str) -> datetime:
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        raise ValidationError(f"{text[:40]!r} is not a date like 2026-08-16 or 2026-08-16T16:00Z.") from None
    return instant if instant.tzinfo else instant.replace(tzinfo=UTC)
