"""The arithmetic: tokens × rates × multipliers + searches × fee, less the discount. Nothing is rounded."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Protocol

from msgspec import Struct

from pricing.engine.rows import TOKEN_METERS, Card, TimeWindow

PER_TOKEN = Decimal("1e-6")
PER_SEARCH = Decimal("1e-3")
_ZERO = Decimal(0)


class Gap(StrEnum):
    """Why there is no price."""

    MODEL = "model"
    DATE = "date"
    TIER = "tier"  # Or speed, or region.
    METER = "meter"


class Doubt(StrEnum):
    """Why a price that was found may be wrong. Such a request is estimated."""

    REGION = "region"  # The cloud charges by region, and the call does not name one.
    HOST = "host"  # The price of an open model depends on the host that served the call.
    GATEWAY = "gateway"  # It is the list price of the model's maker, and the gateway may charge differently.


class Counts(Protocol):
    @property
    def input(self) -> int: ...
    @property
    def cache_read(self) -> int: ...
    @property
    def cache_write(self) -> int: ...
    @property
    def cache_write_long(self) -> int: ...
    @property
    def output(self) -> int: ...
    @property
    def web_searches(self) -> int: ...


class Usage(Struct, frozen=True):
    """The counts of a hypothetical request."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    output: int = 0
    web_searches: int = 0


class Price(Struct, frozen=True, gc=False):
    """Either a gap, or a card and both amounts."""

    gap: Gap | None = None
    card: Card | None = None
    list_usd: Decimal | None = None
    cost_usd: Decimal | None = None  # After the discount.
    doubt: Doubt | None = None


class Line(Struct, frozen=True):
    meter: str
    count: int
    rate: Decimal | None  # Per million tokens or per thousand searches.
    usd: Decimal | None  # Before multipliers and the discount.


class Tariff(Struct, frozen=True):
    """The prices, multipliers and discount for one model, tier, speed and region at one time."""

    provider: str
    model: str  # The book's name, or the reported one where the book has none.
    gap: Gap | None = None
    cards: tuple[Card, ...] = ()  # The highest band first.
    geo: str = ""
    geo_factor: Decimal | None = None
    window: TimeWindow | None = None
    discount_percent: Decimal | None = None
    doubt: Doubt | None = None

    def card_for(self, counts: Counts, *, banded: bool = True) -> Card | None:
        """A sum of requests is not `banded`: its size says nothing of any one prompt."""
        prompt = counts.input + counts.cache_read + counts.cache_write + counts.cache_write_long if banded else 0
        for card in self.cards:
            if prompt > card.above_tokens or not card.above_tokens:
                return card
        return None

    def window_factor(self, at: datetime) -> Decimal | None:
        return self.window.factor if self.window and self.window.covers(at) else None

    def price(self, counts: Counts, at: datetime, *, banded: bool = True) -> Price:
        card = self.card_for(counts, banded=banded)
        if card is None:
            return Price(self.gap or Gap.TIER)
        usd = _ZERO
        for tokens, rate in (
            (counts.input, card.input),
            (counts.cache_read, card.cache_read),
            (counts.cache_write, card.cache_write),
            (counts.cache_write_long, card.cache_write_long),
            (counts.output, card.output),
        ):
            if tokens:
                if rate is None:
                    return Price(Gap.METER)
                usd += tokens * rate
        usd *= PER_TOKEN
        if self.geo_factor is not None:
            usd *= self.geo_factor
        if self.window and self.window.covers(at):
            usd *= self.window.factor
        if counts.web_searches:
            if card.web_search is None:
                return Price(Gap.METER)
            usd += counts.web_searches * card.web_search * PER_SEARCH
        cost_usd = usd * (100 - self.discount_percent) / 100 if self.discount_percent else usd
        return Price(None, card, usd, cost_usd, self.doubt if usd else None)


def itemise(card: Card | None, counts: Counts) -> list[Line]:
    """One line for each meter that was used."""
    used = [(meter, getattr(counts, meter), PER_TOKEN) for meter in TOKEN_METERS]
    lines = []
    for meter, count, unit in (*used, ("web_search", counts.web_searches, PER_SEARCH)):
        if count:
            rate = getattr(card, meter) if card else None
            lines.append(Line(meter, count, rate, None if rate is None else count * rate * unit))
    return lines
