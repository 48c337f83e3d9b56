"""Matches a bill's model names to the price book's, and prices the bill's token counts at our rates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache

from msgspec.structs import replace

from pricing.engine.book import Book
from pricing.engine.rows import Card
from pricing.engine.tariff import Gap, Tariff, Usage
from spendweb.finance import providers
from spendweb.finance.readers.bill import ZERO, Item

# A maker's prefix, a release date and a Bedrock version say nothing about which model it is.
_DECORATION = re.compile(r"^[a-z-]+[./](?=[a-z])|[-@ ]20\d\d-?\d\d-?\d\d|[- ](0[1-9]|1[0-2])[0-3]\d$|-v\d:\d$")


class Rates:
    def __init__(self, book: Book, provider: str, our_models: Iterable[str]) -> None:
        self.book, self.provider = book, provider
        self._ours = set(our_models)
        self.model = cache(self._model)  # A bill repeats a few names many times.
        self._by_words: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for model in self._ours.union(model for seller, model in book.models() if seller == provider):
            self._by_words[_words(model)].add(model)

    def _model(self, name: str, day: date) -> str:
        """The ledger's name for a model on a bill. A display name matches only where one model has its words."""
        tariff = self._tariff(name, day, Item())
        if not name or tariff.gap != Gap.MODEL or name in self._ours:
            return name and tariff.model
        # Azure leaves "gpt" out of some meter names.
        alike = self._by_words.get(_words(name)) or self._by_words.get(_words(f"gpt {name}"), set())
        alike = alike & self._ours or alike
        return next(iter(alike)) if len(alike) == 1 else name

    def usd(self, model: str, day: date, item: Item, tokens: Mapping[str, int]) -> Decimal | None:
        """What the ledger would have charged for these counts, which may be negative. None without a rate."""
        tariff = self._tariff(model, day, item)
        if item.long_prompt and tariff.cards:
            tariff = _with_one_card(tariff, tariff.cards[0])
        usd = tariff.price(Usage(**tokens), self._noon(day), banded=False).cost_usd
        return usd if any(tokens.values()) else ZERO

    def discount_percent(self, model: str, day: date) -> Decimal:
        return self._tariff(model, day, Item()).discount_percent or ZERO

    def is_ordinary(self, model: str, day: date, item: Item) -> bool:
        return not item.long_prompt and self._tariff(model, day, item) == self._tariff(model, day, Item())

    def _tariff(self, model: str, day: date, item: Item) -> Tariff:
        return self.book.tariff(self.provider, model, self._noon(day), item.tier, item.speed, item.geo)

    def _noon(self, day: date) -> datetime:
        return datetime.combine(day, time(12), providers.zone(self.provider))


def _with_one_card(tariff: Tariff, card: Card) -> Tariff:
    return replace(tariff, cards=(replace(card, above_tokens=0),))


def _words(name: str) -> tuple[str, ...]:
    """`Claude Haiku 3.5` and `claude-3-5-haiku-20241022` give the same words. Only the numbers keep their order."""
    words = re.findall(r"[a-z\d]+", _DECORATION.sub("", name.lower()))
    return tuple(sorted(words, key=lambda word: "" if word.isdecimal() else word))
