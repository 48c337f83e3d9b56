"""The bill by the provider's workspace and API key. The ledger does not know keys, so it has no figure for them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from spendweb.finance.monthly_bill import ByDayAndAccount, each_line
from spendweb.finance.readers.bill import ZERO, Category, Line
from spendweb.finance.reconciliation.days import ALL_MODELS
from spendweb.finance.reconciliation.waterfall import Reconciliation

NEARLY_ALL = Decimal("0.95")

Amounts = dict[tuple[date, str], Decimal]  # By day and model.


@dataclass
class KeyUsage:
    account: str
    workspace: str
    api_key: str
    billed_usd: Decimal | None = None
    tokens: int | None = None
    is_unreported: bool = False  # Nearly all of it lies in what the ledger lacks.
    charges: Amounts = field(default_factory=lambda: defaultdict(Decimal))
    values: Amounts = field(default_factory=lambda: defaultdict(Decimal))  # Of its tokens, at our rates.

    @property
    def amounts(self) -> Amounts:
        return self.values or self.charges

    @property
    def usd(self) -> Decimal:
        return sum(self.amounts.values(), ZERO)


def by_key(found: Reconciliation, *, with_keys: bool, day: date | None = None, model: str = "") -> list[KeyUsage]:
    """Largest first. A key is often named after its owner, so without `with_keys` the rows are workspaces."""
    usages: dict[tuple[str, str, str], KeyUsage] = {}

    def chosen(days: ByDayAndAccount) -> Iterator[tuple[KeyUsage, tuple[date, str], Line]]:
        for each_day, account, line in each_line(days):
            name = found.rates.model(line.item.model, each_day) or ALL_MODELS
            if line.item.category == Category.USAGE and day in (None, each_day) and model in ("", ALL_MODELS, name):
                owner = (account, line.item.workspace, line.item.api_key if with_keys else "")
                yield usages.setdefault(owner, KeyUsage(*owner)), (each_day, name), line

    for usage, place, line in chosen(found.bill.money):
        usage.billed_usd = (usage.billed_usd or ZERO) + line.usd
        usage.charges[place] += line.usd
    for usage, place, line in chosen(found.bill.counts):
        usage.tokens = (usage.tokens or 0) + sum(line.tokens.values())
        if value := found.rates.usd(place[1], place[0], line.item, line.tokens):
            usage.values[place] += value
    ranked = sorted(usages.values(), key=lambda usage: -usage.usd)
    _mark_unreported([usage for usage in ranked if usage.api_key] or ranked, found)
    return ranked


def _mark_unreported(ranked: list[KeyUsage], found: Reconciliation) -> None:
    gaps = {(each.day, each.model): max(each.volume_usd + each.unexplained_usd, ZERO) for each in found.comparisons}
    for usage in ranked:
        fitting = {place: min(usd, gaps[place]) for place, usd in usage.amounts.items() if place in gaps}
        if usage.usd > 0 and sum(fitting.values()) >= NEARLY_ALL * usage.usd:
            usage.is_unreported = True
            for place, usd in fitting.items():
                gaps[place] -= usd
