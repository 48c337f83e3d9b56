"""Prices as CSV. An export can be edited and imported. Importing it unedited brings back the prices in it."""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from pricing.book import changes
from pricing.book.changes import Edit
from pricing.book.load import plain
from pricing.book.models import MAX_RATE, Card
from pricing.book.revisions import revising
from pricing.book.validation import known_providers, question_low_rates, respell
from pricing.engine.rows import METERS, TOKEN_METERS
from spendweb.sheets import Row, SheetError, read_sheet

MAX_CHANGES = 2_000
HEADINGS = (
    *("provider", "model", "tier", "speed", "above_tokens", "valid_from", "valid_to"),
    *(f"{meter}_usd_per_mtok" for meter in TOKEN_METERS),
    *("web_search_usd_per_1000", "source", "checked_on", "origin", "id"),
)
_UNITS = ("", "price", "rate", "usd", "mtok", "per mtok", "usd per mtok", "usd mtok", "per million", "per 1m", "1m")
_TOKEN_HEADINGS = {
    "input": ("input",),
    "cache_read": ("cache read", "cached input"),
    "cache_write": ("cache write", "cache write 5m"),
    "cache_write_long": ("cache write long", "long cache write", "cache write 1h"),
    "output": ("output",),
}
_COLUMNS = {
    "provider": ["vendor"],
    "model": ["model name", "model id"],
    "tier": ["service tier"],
    "speed": [],
    "above_tokens": ["above", "prompts over"],
    "valid_from": ["from", "start", "starts", "start date", "effective from", "effective date", "date"],
    "valid_to": ["to", "until", "valid until", "end", "ends", "end date"],
    **{meter: [f"{name} {unit}" for name in names for unit in _UNITS] for meter, names in _TOKEN_HEADINGS.items()},
    "web_search": ["web searches", "web_search_usd_per_1000"],
    "source": [],
    "checked_on": ["checked", "date checked"],
    "origin": [],
    "id": [],
    "currency": [],
}


@dataclass
class Imported:
    ignored_columns: list[str]
    unchanged: int = 0
    new_providers: list[str] = field(default_factory=list)  # Worth showing, as one may be a misspelling.
    edits: list[Edit] = field(default_factory=list)


@dataclass
class _Line:
    """A row of the file, and the stored price that it is about."""

    row: Row
    fields: dict[str, Any]  # Only those that the file has a column for.
    key: tuple[object, ...]
    stored: Card | None = None

    @property
    def start(self) -> datetime:
        start: datetime = self.fields["valid_from"]
        return start

    def agrees(self, card: Card, end: datetime | None) -> bool:
        """Whether it has this price's start and rates, and this end."""
        values = vars(card) | {"valid_to": end}
        names = ("valid_from", "valid_to", *METERS, *(() if card.shipped else ("source", "checked_on")))
        return all(values[name] == self.fields[name] for name in names if name in self.fields)


def export_rows(cards: QuerySet[Card]) -> Iterator[list[object]]:
    for card in cards.filter(withdrawn=False).order_by(*Card.KEY, "valid_from", "-shipped"):
        dates = (at and f"{at.astimezone(UTC).isoformat()[:-6]}Z" for at in (card.valid_from, card.valid_to))
        rates = ("" if (rate := getattr(card, meter)) is None else f"{plain(rate):f}" for meter in METERS)
        yield [*card.key, *dates, *rates, card.source, card.checked_on, "shipped" if card.shipped else "own", card.pk]


def import_cards(data: bytes, zone: tzinfo, actor: object, *, low_rates_meant: bool = False) -> Imported:
    """All or nothing. A row with a price's id, or its key and start, edits it. Others are added. Raises SheetError."""
    sheet = read_sheet(data, _COLUMNS, required=["provider", "model", "valid_from"])
    if not set(sheet.columns) & set(METERS):
        raise SheetError(f"The file has no column of rates. It needs at least one of: {', '.join(METERS)}.")
    result = Imported(sheet.ignored_columns)
    with revising():
        stored = defaultdict(list)
        for card in Card.objects.filter(Q(withdrawn=False) | Q(pinned=True)):
            stored[card.key].append(card)
        lines = _matched([_line(row, zone) for row in sheet.rows], stored)
        listed, changed = {line.stored.pk for line in lines if line.stored}, 0
        result.new_providers = sorted({line.fields["provider"] for line in lines} - known_providers())
        # In order of time, so that a price has been ended before the one that follows it is added.
        for line in sorted(lines, key=lambda line: line.start):
            unlisted = [card for card in stored[line.key] if not card.shipped and card.pk not in listed]
            try:
                edits = _apply(line, unlisted, actor, low_rates_meant)
            except ValidationError as error:
                column, messages = next(iter(error.update_error_dict({}).items()))
                problem = f"is refused. {messages[0].messages[0].removesuffix('.')}"
                raise line.row.error(column if column in _COLUMNS else "model", problem) from None
            result.edits += edits
            if (changed := changed + bool(edits)) > MAX_CHANGES:
                raise SheetError(f"The file changes more than {MAX_CHANGES:,} prices. Split it.")
        changes.commit(result.edits, "Imported prices")
    result.unchanged = len(sheet.rows) - changed
    return result


def _matched(lines: list[_Line], stored: dict[tuple[object, ...], list[Card]]) -> list[_Line]:
    """Finds the price that each line is about, and leaves out the lines that repeat another."""
    seen: dict[tuple[object, ...], _Line] = {}
    for line in lines:
        same_start = {card.shipped: card for card in stored[line.key] if card.valid_from == line.start}
        built_in = same_start.get(True)
        is_export = bool(built_in and line.row.text("origin").lower() == "shipped" and _is_unedited(line, built_in))
        line.stored = built_in if is_export else same_start.get(False) or built_in
        first = seen.setdefault((line.key, line.start, is_export), line)
        if first.fields != line.fields:
            raise line.row.error("valid_from", f"is also the start of this model’s price on line {first.row.line}")
    # A line with a price's id and another start moves that price. A copy of a line adds a price.
    taken = {line.stored.pk for line in seen.values() if line.stored}
    for line in seen.values():
        for card in stored[line.key]:
            if line.stored is None and str(card.pk) == line.row.text("id") and card.pk not in taken:
                line.stored = card
                taken.add(card.pk)
        if line.fields.get("source") in {card.source for card in stored[line.key] if card.shipped and card.source}:
            del line.fields["source"]  # The export gave the built-in price's source, which is not an edited price's.
            line.fields.pop("checked_on", None)
    return list(seen.values())


def _is_unedited(line: _Line, built_in: Card) -> bool:
    """As it is now, or as it was before an admin ended it."""
    return line.agrees(built_in, built_in.valid_to) or (
        built_in.pinned and line.agrees(built_in, built_in.book_valid_to)
    )


def _apply(line: _Line, unlisted: list[Card], actor: object, low_rates_meant: bool) -> list[Edit]:
    """`unlisted` are the custom prices of the line's key that the file does not have."""
    card, edits = line.stored, []
    if card and card.shipped:
        for custom in unlisted:
            if custom.replaces_id == card.pk or custom.valid_from == card.valid_from:
                edits.append(changes.write_withdrawn(custom, True, actor))
        if card.withdrawn:
            edits.append(changes.write_withdrawn(card, False, actor))
        if _is_unedited(line, card) and not line.agrees(card, card.valid_to):
            return [*edits, changes.write_end(card, None, actor)]
    if card and (line.agrees(card, card.valid_to) or (not card.valid_to and line.agrees(card, card.next_start()))):
        return edits
    edited = copy(card) if card else Card()  # It keeps the rates that the file has no column for.
    vars(edited).update(line.fields, withdrawn=False)
    if not low_rates_meant:
        question_low_rates(edited)
    return edits + changes.write(edited, actor)


def _line(row: Row, zone: tzinfo) -> _Line:
    fields = _fields(row, zone)
    card = Card(**fields)
    respell(card)
    return _Line(row, {name: getattr(card, name) for name in fields}, card.key)


def _fields(row: Row, zone: tzinfo) -> dict[str, Any]:
    if row.text("currency").upper() not in ("", "USD", "$", "US$"):
        raise row.error("currency", "is not USD, which is the only currency of rates")
    above = row.decimal("above_tokens") or 0
    if above != int(above):
        raise row.error("above_tokens", "is not a whole number of tokens")
    fields: dict[str, Any] = {name: row.text(name, 300) for name in ("provider", "model", "tier", "speed")}
    fields |= {"above_tokens": int(above), "valid_from": _instant(row, "valid_from", zone)}
    for name in ("provider", "model", "valid_from"):
        if not fields[name]:
            raise row.error(name, "needs a value")
    optional = {meter: _rate(row, meter) for meter in METERS} | {
        "valid_to": _instant(row, "valid_to", zone),
        "source": row.text("source", 500),
        "checked_on": row.day("checked_on"),
    }
    return fields | {name: value for name, value in optional.items() if name in row.sheet.columns}


def _instant(row: Row, column: str, zone: tzinfo) -> datetime | None:
    moment = row.moment(column, zone)
    return moment and moment.astimezone(UTC)  # A local time in a repeated hour would equal no stored instant.


def _rate(row: Row, meter: str) -> Decimal | None:
    rate = row.decimal(meter)
    # Rounds away a spreadsheet's binary noise, as in 0.30000000000000004, but never a whole rate.
    return round(rate, 10) if rate and Decimal("1e-10") <= rate <= MAX_RATE else rate
