"""Chooses the cards, multipliers and discount for a request."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from pricing.engine import spellings
from pricing.engine.rows import (
    ALWAYS,
    ANY_REGION,
    GLOBAL,
    Alias,
    Card,
    Dated,
    DefaultRegion,
    Discount,
    GeoMultiplier,
    TimeWindow,
    in_force,
)
from pricing.engine.tariff import Counts, Doubt, Gap, Price, Tariff

_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


class _Sale(NamedTuple):
    """Whose prices apply to a reported name, and on what terms."""

    seller: str
    model: str
    tier: str
    speed: str
    geo: str


class Book:
    """An unchanging set of rows, whose names are already in the spelling of `spellings`."""

    def __init__(self, rows: Iterable[Dated]) -> None:
        self._cards: dict[tuple[str, str], list[Card]] = defaultdict(list)
        self._aliases: dict[tuple[str, str], list[Alias]] = defaultdict(list)
        self._regions: dict[str, list[GeoMultiplier]] = defaultdict(list)
        self._windows: dict[tuple[str, str], list[TimeWindow]] = defaultdict(list)
        self._discounts: dict[str, list[Discount]] = defaultdict(list)
        self._default_regions: dict[str, list[DefaultRegion]] = defaultdict(list)
        changes = {ALWAYS}
        for row in rows:
            changes.update((row.valid_from, row.valid_to or ALWAYS))
            match row:
                case Card():
                    self._cards[row.provider, row.model].append(row)
                case Alias():
                    self._aliases[row.provider, row.name].append(row)
                case GeoMultiplier():
                    self._regions[row.provider].append(row)
                case TimeWindow():
                    self._windows[row.provider, row.model].append(row)
                case DefaultRegion():
                    self._default_regions[row.provider].append(row)
                case Discount():
                    self._discounts[row.provider].append(row)
        # No row starts or ends inside an era, so one choice serves all of an era's like requests.
        self._eras = [_BEFORE_ALL, *sorted(change.astimezone(UTC) for change in changes)]
        self._chosen = lru_cache(maxsize=20_000)(self._choose)

    def tariff(self, provider: str, model: str, at: datetime, tier: str = "", speed: str = "", geo: str = "") -> Tariff:
        return self._chosen(provider, model, tier, speed, geo, bisect_right(self._eras, at) - 1)

    def price(
        self, provider: str, model: str, at: datetime, counts: Counts, tier: str = "", speed: str = "", geo: str = ""
    ) -> Price:
        return self.tariff(provider, model, at, tier, speed, geo).price(counts, at)

    def changes(self) -> list[datetime]:
        """The times at which any row starts or ends."""
        return self._eras[1:]

    def models(self) -> list[tuple[str, str]]:
        """Every provider and model that has a card."""
        return sorted(self._cards)

    def names(self, provider: str) -> list[str]:
        """The models and aliases of a provider."""
        return sorted({name for seller, name in (*self._cards, *self._aliases) if seller == provider})

    def providers_of(self, model: str) -> list[str]:
        """The providers that know this name, those who make models before those who resell them."""
        name = spellings.model_name(model)
        found = {provider for provider, known in (*self._cards, *self._aliases) if known == name}
        return sorted(found, key=lambda provider: (provider not in spellings.MAKERS, provider))

    def _choose(self, provider: str, reported: str, tier: str, speed: str, geo: str, era: int) -> Tariff:
        at = self._eras[era]
        provider, name = spellings.provider_name(provider), spellings.model_name(reported)
        asked = _Sale(provider, name, tier, speed, spellings.region(geo))
        sale, doubt = self._resolve(asked, at), None
        if sale is None and (sale := self._at_maker(asked, at)) and sale.seller != provider:
            doubt = Doubt.GATEWAY
        if sale is None:
            gap = Gap.DATE if (provider, name) in self._aliases else Gap.MODEL
            return Tariff(provider, spellings.bare_model(reported), gap)

        seller, model, tier, speed, geo = sale
        cards = self._bands(seller, model, tier, speed, at)
        if not cards:
            return Tariff(provider, model, self._gap(seller, model, tier, speed))
        if not geo and (default := in_force(self._default_regions.get(seller, ()), at)):
            geo = default.geo
        if not geo and self._costs_more_in_regions(seller, model, at):
            doubt = Doubt.REGION
        elif seller == "openrouter" and spellings.is_open_model(model) and all(card.shipped for card in cards):
            doubt = Doubt.HOST
        geo = "" if geo == GLOBAL else geo
        multiplier = self._multiplier(seller, model, geo, at) if geo else None
        if geo and not multiplier and any(row.shipped for row in self._regions.get(seller, ())):
            return Tariff(provider, model, Gap.TIER)  # This provider is known to charge by region.
        discount = in_force(self._discounts.get(provider, ()), at)
        return Tariff(
            provider,
            model,
            cards=cards,
            geo=geo,
            geo_factor=multiplier.factor if multiplier else None,
            window=in_force(self._windows.get((seller, model), ()), at),
            discount_percent=discount.percent if discount else None,
            doubt=doubt,
        )

    def _resolve(self, asked: _Sale, at: datetime) -> _Sale | None:
        """Follows an alias. None if the provider does not know the name at that time."""
        provider, name = asked.seller, asked.model
        tier, speed = spellings.service(provider, asked.tier, asked.speed)
        alias = in_force(self._aliases.get((provider, name), ()), at)
        # A custom price under a built-in alias's own name beats that alias.
        if alias and not (alias.shipped and self._bands(provider, name, tier, speed, at)):
            seller = alias.priced_as or provider
            tier, speed = spellings.service(seller, alias.tier or tier, alias.speed or speed)
            return _Sale(seller, alias.model, tier, speed, alias.geo or asked.geo)
        return _Sale(provider, name, tier, speed, asked.geo) if (provider, name) in self._cards else None

    def _at_maker(self, asked: _Sale, at: datetime) -> _Sale | None:
        """For a name like anthropic/claude-opus-5, and for the makers' own names at Cursor."""
        maker, name = spellings.maker_and_model(asked.model)
        if maker and asked.seller in (maker, *spellings.GATEWAYS):
            makers: tuple[str, ...] = (maker,)
        else:
            makers = spellings.MAKERS if asked.seller == "cursor" else ()
        sales = (self._resolve(asked._replace(seller=each, model=name), at) for each in makers)
        return next(filter(None, sales), None)

    def _costs_more_in_regions(self, provider: str, model: str, at: datetime) -> bool:
        multiplier = self._multiplier(provider, model, ANY_REGION, at)
        return provider in spellings.REGIONAL_CLOUDS and multiplier is not None and multiplier.factor != 1

    def _bands(self, provider: str, model: str, tier: str, speed: str, at: datetime) -> tuple[Card, ...]:
        by_band: dict[int, list[Card]] = defaultdict(list)
        for card in self._cards.get((provider, model), ()):
            if (card.tier, card.speed) == (tier, speed):
                by_band[card.above_tokens].append(card)
        return tuple(filter(None, (in_force(by_band[band], at) for band in sorted(by_band, reverse=True))))

    def _gap(self, provider: str, model: str, tier: str, speed: str) -> Gap:
        cards = self._cards.get((provider, model))
        if not cards:
            return Gap.MODEL
        return Gap.DATE if any((card.tier, card.speed) == (tier, speed) for card in cards) else Gap.TIER

    def _multiplier(self, provider: str, model: str, geo: str, at: datetime) -> GeoMultiplier | None:
        rows = self._regions.get(provider, ())
        for key in ((model, geo), (model, ANY_REGION), ("", geo), ("", ANY_REGION)):
            if found := in_force((row for row in rows if (row.model, row.geo) == key), at):
                return found
        return None
