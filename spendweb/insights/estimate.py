"""What a task will cost. Turn n sends the prefix and n times the growth, and is priced as a request of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from zoneinfo import ZoneInfo

from ingest.ledger.models import Reason
from pricing.book.limits import max_prompt_tokens
from pricing.engine.book import Book
from pricing.engine.tariff import Gap, Tariff, Usage

CACHES = {"none": "No cache", "5m": "5-minute cache", "1h": "1-hour cache"}
# The least and the most that may be asked for.
LIMITS = {
    "prefix": (0, 10_000_000),
    "growth": (0, 1_000_000),
    "turns": (1, 5_000),
    "output": (0, 1_000_000),
    "attempts": (1, 1_000_000),
}


@dataclass(frozen=True)
class Shape:
    prefix: int
    growth: int
    turns: int
    output: int  # Per turn, as is the growth.

    @property
    def prompt_tokens(self) -> int:
        return self.turns * self.prefix + self.growth * self.turns * (self.turns + 1) // 2

    @property
    def output_tokens(self) -> int:
        return self.turns * self.output

    @property
    def largest_prompt(self) -> int:
        return self.prefix + self.growth * self.turns


@dataclass(frozen=True)
class Estimate:
    """Either a reason, or amounts."""

    running_usd: Sequence[Decimal] = ()  # After each turn, with any discount.
    list_usd: Decimal | None = None
    long_prompt_from_turn: int | None = None  # The first turn at a long-prompt price.
    reason: str | None = None

    @property
    def usd(self) -> Decimal | None:
        return self.running_usd[-1] if self.running_usd else None


def estimate(tariff: Tariff, at: datetime, shape: Shape, cache: str, attempts: int = 1) -> Estimate:
    """Nothing expires within an attempt, and attempts share no cache."""
    running, cost_usd, list_usd, sent, long_prompt_from_turn = [], Decimal(0), Decimal(0), 0, None
    for turn in range(1, shape.turns + 1):
        prompt = shape.prefix + shape.growth * turn
        price = tariff.price(_turn(tariff, cache, sent, prompt - sent, shape.output), at)
        if price.card is None or price.cost_usd is None or price.list_usd is None:
            if price.gap is Gap.METER and cache != "none":
                return Estimate(reason=f"No rate is published for a {CACHES[cache]}")
            return Estimate(reason=Reason(price.gap or Gap.MODEL).label)
        if price.card.above_tokens:
            long_prompt_from_turn = long_prompt_from_turn or turn
        cost_usd += price.cost_usd
        list_usd += price.list_usd
        running.append(cost_usd * attempts)
        sent = prompt
    return Estimate(running, list_usd * attempts, long_prompt_from_turn)


def size_warning(model: str, shape: Shape) -> str | None:
    most = max_prompt_tokens(model)
    if not most or shape.largest_prompt <= most:
        return None
    turn = max((most - shape.prefix) // shape.growth + 1, 1) if shape.growth else 1
    return (
        f"{model} accepts prompts of up to {most:,} tokens, and this one passes that on turn {turn:,}. "
        "A real session would compact or fail by then, so use fewer turns or a smaller prompt."
    )


def _turn(tariff: Tariff, cache: str, old: int, new: int, output: int) -> Usage:
    if cache == "none":
        return Usage(input=old + new, output=output)
    if cache == "1h":
        return Usage(cache_read=old, cache_write_long=new, output=output)
    if any(card.cache_write is not None for card in tariff.cards):
        return Usage(cache_read=old, cache_write=new, output=output)
    return Usage(cache_read=old, input=new, output=output)  # This provider caches by itself, with no charge to write.


def tariff_of(book: Book, model: str, at: datetime, provider: str = "") -> Tariff:
    """Without a provider, the model's maker, or else the first who sells it on that day."""
    tariffs = [book.tariff(name, model, at) for name in ([provider] if provider else book.providers_of(model) or [""])]
    return next((tariff for tariff in tariffs if tariff.cards), tariffs[0])


def noon(day: date, zone: ZoneInfo) -> datetime:
    """The instant whose prices stand for a day."""
    return datetime.combine(day, time(12), zone)
