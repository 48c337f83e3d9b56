"""The same tokens at other rates: those of another model, and one flat rate that ignores the cache."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from ingest.ledger.models import Reason
from pricing.engine.book import Book
from pricing.engine.rows import Card
from pricing.engine.tariff import Gap, Tariff, Usage
from spendweb.insights.calls import held_to
from spendweb.insights.estimate import noon, tariff_of
from spendweb.reports.figures import Figures
from spendweb.reports.spec import Row


@dataclass(frozen=True)
class OnModel:
    model: str
    figures: Figures | None  # With the dollars that the tokens would have cost. None where there is a reason.
    reason: str = ""


@dataclass(frozen=True)
class FlatRate:
    input_usd_per_mtok: Decimal
    output_usd_per_mtok: Decimal
    model: str = ""  # Whose list rates these are, unless somebody gave them.


@dataclass(frozen=True)
class FlatError:
    """Three costs of the same usage: as it ran, on its own models with no cache, and at the flat rate."""

    rate: FlatRate
    real: Figures
    cache_blind_usd: Decimal
    flat_usd: Decimal
    amount: Figures  # The flat rate's figure minus the real one.

    @property
    def factor(self) -> Decimal:
        return self.flat_usd / self.real.spend_usd

    @property
    def cache_factor(self) -> Decimal:
        return self.cache_blind_usd / self.real.spend_usd

    @property
    def model_factor(self) -> Decimal:
        return self.flat_usd / self.cache_blind_usd

    @property
    def cache_usd(self) -> Decimal:
        return self.cache_blind_usd - self.real.spend_usd

    @property
    def model_usd(self) -> Decimal:
        return self.flat_usd - self.cache_blind_usd


def on_model(book: Book, provider: str, model: str, rows: Iterable[Row], zone: ZoneInfo) -> OnModel:
    """`rows` are grouped by day, column and prompt size, so each gets its own date's price for that size."""
    figures = Figures()
    for row in rows:
        at = noon(row.group["day"], zone)
        tariff = tariff_of(book, model, at, provider)
        card = tariff.card_for(Usage(input=row.group["above"] + 1))
        price = card and held_to(tariff, card).price(_fitted(row.figures, card), at, banded=False)
        if not price or price.cost_usd is None or price.list_usd is None:
            return OnModel(model, None, Reason((price.gap if price else tariff.gap) or Gap.TIER).label)
        figures += _in_column(row, price.cost_usd, price.list_usd)
    return OnModel(model, figures)


def _fitted(figures: Figures, card: Card) -> Usage:
    """A class that the model does not have is billed as the next simpler one."""
    plain, read, write, long = figures.input, figures.cache_read, figures.cache_write, figures.cache_write_long
    if card.cache_write_long is None:
        write, long = write + long, 0
    if card.cache_write is None:
        plain, write = plain + write, 0
    if card.cache_read is None:
        plain, read = plain + read, 0
    return Usage(plain, read, write, long, figures.output)


def _in_column(row: Row, cost_usd: Decimal, list_usd: Decimal) -> Figures:
    column, tokens = row.group["column"], row.figures.tokens
    if column == "subscription":
        return Figures(subscription_tokens=tokens, subscription_list_value_usd=list_usd)
    if column == "measured":
        return Figures(measured_tokens=tokens, measured_usd=cost_usd)
    return Figures(estimated_tokens=tokens, estimated_usd=cost_usd)


def list_rate(book: Book, provider: str, model: str, at: datetime) -> FlatRate | None:
    card = book.tariff(provider, model, at).card_for(Usage())
    if card is None or card.input is None or card.output is None:
        return None
    return FlatRate(card.input, card.output, model)


def flat_error(rate: FlatRate, usage: Sequence[Row], cache_saving_usd: Decimal, at: datetime) -> FlatError | None:
    """`usage` is metered and grouped by column."""
    card = Card(provider="", model="", input=rate.input_usd_per_mtok, output=rate.output_usd_per_mtok)
    tariff, real, flat = Tariff("", "", cards=(card,)), Figures(), Figures()
    for row in usage:
        usd = tariff.price(_fitted(row.figures, card), at).cost_usd or Decimal(0)
        real += row.figures
        flat += _in_column(row, usd, usd)
    cache_blind_usd = real.spend_usd + cache_saving_usd
    if real.spend_usd <= 0 or cache_blind_usd <= 0:
        return None
    return FlatError(rate, real, cache_blind_usd, flat.spend_usd, dollars_between(flat, real))


def dollars_between(figures: Figures, less: Figures) -> Figures:
    return Figures(
        measured_usd=figures.measured_usd - less.measured_usd,
        estimated_usd=figures.estimated_usd - less.estimated_usd,
    )
