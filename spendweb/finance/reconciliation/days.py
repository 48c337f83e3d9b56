"""Compares a bill with the ledger for each day and model, and splits each gap into volume and price."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import date
from decimal import Decimal
from typing import Any

from ingest.ledger.models import Column, Reason
from ingest.records import TOKEN_CLASSES
from spendweb.finance import providers
from spendweb.finance.monthly_bill import MonthlyBill
from spendweb.finance.readers.bill import ZERO, Category, Item, Line
from spendweb.finance.reconciliation.rates import Rates
from spendweb.reports.figures import Figures, total
from spendweb.reports.spec import Row

ALL_MODELS = "All models"


@dataclass(frozen=True)
class Comparison:
    """`billed_usd` is the sum of the five amounts after it."""

    day: date | None = None
    model: str = ""
    billed_usd: Decimal = ZERO
    our_usd: Decimal = ZERO
    volume_usd: Decimal = ZERO
    price_usd: Decimal = ZERO
    rounding_usd: Decimal = ZERO
    unexplained_usd: Decimal = ZERO
    our_tokens: int = 0
    their_tokens: int | None = None  # None where the provider's counts are not known.

    @property
    def gap_usd(self) -> Decimal:
        return self.billed_usd - self.our_usd


def summed(comparisons: Iterable[Comparison], day: date | None = None, model: str = "") -> Comparison:
    parts = list(comparisons)
    names = [field.name for field in fields(Comparison)][2:]
    values = {name: [getattr(part, name) for part in parts] for name in names}
    sums: dict[str, Any] = {name: None if None in each else sum(each) for name, each in values.items()}
    return Comparison(day, model, **sums)


class DayComparer:
    def __init__(self, bill: MonthlyBill, rows: list[Row], rates: Rates) -> None:
        """`rows` are the ledger's, grouped by day, model, column and reason."""
        self.bill, self.rates = bill, rates
        self.lists_plan_usage = bill.provider in providers.LISTS_PLAN_USAGE
        self.ours: dict[date, dict[str, Figures]] = defaultdict(lambda: defaultdict(Figures))
        for row in rows:
            is_on_a_plan = row.group["column"] == Column.SUBSCRIPTION
            if self.lists_plan_usage if is_on_a_plan else row.group["reason"] != Reason.BILLING_UNKNOWN:
                self.ours[row.group["day"]][row.group["model"]] += row.figures

    def compare(self, day: date) -> Iterator[Comparison]:
        money, counts = self._by_model(self.bill.money, day), self._by_model(self.bill.counts, day)
        counting_accounts = set() if "" in counts else set(self.bill.counts.get(day, ()))
        models = sorted(money.keys() | counts.keys() - {""} | self.ours[day].keys())
        # A bill that is not grouped by model can be compared only as a whole day.
        groups = {ALL_MODELS: models} if "" in money else {model or "Unknown model": [model] for model in models}
        counted = {(account, model) for model, lines in counts.items() for account, _ in lines}
        counted |= {(account, "") for account in counting_accounts}
        for label, group in groups.items():
            charges = [(account, model, line) for model in group for account, line in money.get(model, ())]
            is_counted = all((account, model) in counted for account, model, line in charges if line.usd)
            theirs = {model: [line for _, line in counts.get(model, ())] for model in group}
            yield self._split(
                day, label, [line for *_, line in charges], theirs, is_counted and bool(counting_accounts)
            )

    def _split(
        self, day: date, label: str, charges: list[Line], theirs: dict[str, list[Line]], is_counted: bool
    ) -> Comparison:
        ours = total(self.ours[day].get(model, Figures()) for model in theirs)
        billed_usd, our_usd = sum((line.usd for line in charges), ZERO), _usd(ours)
        volumes = [self._volume(day, model, lines) for model, lines in theirs.items()] if is_counted else [None]
        volume_usd = ZERO if None in volumes else sum(filter(None, volumes), ZERO)
        rest = billed_usd - our_usd - volume_usd
        rounding_usd = rest if abs(rest) <= sum(line.rounding_usd for line in charges) else ZERO
        price_usd = ZERO if None in volumes else rest - rounding_usd
        their_tokens = sum(sum(line.tokens.values()) for lines in theirs.values() for line in lines)
        amounts = (billed_usd, our_usd, volume_usd, price_usd, rounding_usd, rest - price_usd - rounding_usd)
        return Comparison(day, label, *amounts, ours.tokens, their_tokens if is_counted else None)

    def _volume(self, day: date, model: str, lines: list[Line]) -> Decimal | None:
        """The provider's counts less ours, at our rates."""
        ours = self.ours[day].get(model, Figures())
        extra: Counter[str] = Counter()
        merged = providers.MERGED_CLASSES.get(self.bill.provider, {})
        for name in TOKEN_CLASSES:
            extra[merged.get(name, name)] += sum(line.tokens.get(name, 0) for line in lines) - getattr(ours, name)
        if not any(extra.values()):
            return ZERO
        if lines and all(self.rates.is_ordinary(model, day, line.item) for line in lines):
            return self.rates.usd(model, day, Item(), extra)
        # Batch, fast and long prompts have their own rates, which our own figure already used.
        values = [self.rates.usd(model, day, line.item, line.tokens) for line in lines]
        return None if None in values else sum(filter(None, values), ZERO) - _usd(ours)

    def _by_model(self, days: dict[date, dict[str, list[Line]]], day: date) -> dict[str, list[tuple[str, Line]]]:
        found = defaultdict(list)
        for account, lines in days.get(day, {}).items():
            for line in lines:
                if line.item.category == Category.USAGE:
                    found[self.rates.model(line.item.model, day)].append((account, line))
        return dict(found)


def _usd(ours: Figures) -> Decimal:
    """Plan usage is among our figures only where the bill lists it too."""
    return ours.spend_usd + ours.subscription_list_value_usd
