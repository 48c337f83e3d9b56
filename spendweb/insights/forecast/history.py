"""Turns report rows into the history that the forecasting method reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from zoneinfo import ZoneInfo

from pricing.book.load import current_book
from pricing.engine.tariff import Tariff, Usage
from spendweb.insights.estimate import noon
from spendweb.insights.forecast.method import History
from spendweb.reports.figures import Figures
from spendweb.reports.periods import ONE_DAY, Period
from spendweb.reports.spec import Row

MIX_DAYS = 28  # The recent days whose models and agents stand for the future's.


def days_before(today: date, count: int) -> Period:
    return Period(today - timedelta(days=count), today - ONE_DAY)


def rest_of_day(local_now: datetime) -> float:
    return 1 - (local_now.hour * 60 + local_now.minute) / (24 * 60)


def history_of(
    rows: Iterable[Row], amount: Callable[[Figures], Decimal], price_level: Callable[[date], float]
) -> History:
    """`rows` are grouped by day, and by user where the reader may see people."""
    amounts: dict[date, float] = defaultdict(float)
    people: dict[date, set[int]] = defaultdict(set)
    for row in rows:
        if used := float(amount(row.figures)):
            amounts[row.group["day"]] += used
            people[row.group["day"]].add(row.group.get("user", 0))
    return History(dict(amounts), dict(people), price_level)


class PriceLevels:
    """What a mix of models costs on other days, as a multiple of its cost today."""

    def __init__(self, today: date, zone: ZoneInfo) -> None:
        self._book, self._today, self._zone = current_book(), today, zone
        self._changed_tariffs = cache(self._tariffs_if_changed)

    def of(self, mix: Sequence[Row]) -> Callable[[date], float]:
        """`mix` is grouped by provider and model. A model with no price on a day keeps today's."""
        paid = [row for row in mix if row.figures.spend_usd and not row.is_pooled]
        whole = float(sum(row.figures.spend_usd for row in mix))

        @cache
        def level(day: date) -> float:
            change = sum(float(row.figures.spend_usd) * (self._ratio(row, day) - 1) for row in paid)
            return max(1 + change / whole, 1e-6) if change else 1.0  # Never 0, as past amounts are divided by it.

        return level

    def _ratio(self, row: Row, day: date) -> float:
        if not (tariffs := self._changed_tariffs(row.group["provider"], row.group["model"], day)):
            return 1
        used = row.figures
        tokens = Usage(used.input, used.cache_read, used.cache_write, used.cache_write_long, used.output)
        today, then = (each.price(tokens, noon(self._today, self._zone), banded=False).cost_usd for each in tariffs)
        return float(then / today) if today and then is not None else 1

    def _tariffs_if_changed(self, provider: str, model: str, day: date) -> tuple[Tariff, Tariff] | None:
        today, then = (self._book.tariff(provider, model, noon(each, self._zone)) for each in (self._today, day))
        return None if today == then else (today, then)
