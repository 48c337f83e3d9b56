"""All that one provider billed for one month: its accounts' imported days, and the typed invoice lines."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import groupby

from spendweb.finance import providers
from spendweb.finance.bills import current_days
from spendweb.finance.models import InvoiceLine
from spendweb.finance.readers.bill import ZERO, Category, Line
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

ByDayAndAccount = dict[date, dict[str, list[Line]]]


def each_line(days: ByDayAndAccount) -> Iterator[tuple[date, str, Line]]:
    for day, accounts in days.items():
        for account, lines in accounts.items():
            yield from ((day, account, line) for line in lines)


@dataclass
class MonthlyBill:
    provider: str
    month: Period
    money: ByDayAndAccount = field(default_factory=dict)
    counts: ByDayAndAccount = field(default_factory=dict)
    covered_days: set[date] = field(default_factory=set)  # An export leaves out its days without usage.
    typed: list[InvoiceLine] = field(default_factory=list)

    @property
    def name(self) -> str:
        return providers.name(self.provider)

    @property
    def has_money(self) -> bool:
        return bool(self.money or self.typed)

    @property
    def lines(self) -> list[Line]:
        return [line for _, _, line in each_line(self.money)]

    def imported_usd(self, *categories: Category) -> Decimal:
        return sum((line.usd for line in self.lines if line.item.category in categories), ZERO)

    def typed_usd(self, *kinds: str) -> Decimal:
        return sum((line.usd for line in self.typed if line.kind in kinds), ZERO)

    @property
    def has_invoice_total(self) -> bool:
        return any(line.kind == InvoiceLine.Kind.TOTAL for line in self.typed)

    @property
    def has_seats(self) -> bool:
        imported = any(line.item.category == Category.SEATS for line in self.lines)
        return imported or any(line.kind == InvoiceLine.Kind.SEATS for line in self.typed)

    @property
    def seats_usd(self) -> Decimal:
        return self.imported_usd(Category.SEATS) + self.typed_usd(InvoiceLine.Kind.SEATS)

    @property
    def itemised_usd(self) -> Decimal:
        return self.imported_usd(*Category) + self.typed_usd(*set(InvoiceLine.Kind) - {InvoiceLine.Kind.TOTAL})

    @property
    def billed_usd(self) -> Decimal:
        return self.typed_usd(InvoiceLine.Kind.TOTAL) if self.has_invoice_total else self.itemised_usd

    @property
    def days_without_bill(self) -> list[date]:
        """An invoice's total covers the whole month."""
        return [] if self.has_invoice_total else [day for day in self.month.days if day not in self.covered_days]

    def our_usd(self, days: Iterable[date]) -> Decimal:
        """Measured plus estimated on some of the provider's own days."""
        viewer, zone, usd = Viewer.system(), providers.zone(self.provider), ZERO
        for _, run in groupby(enumerate(sorted(days)), key=lambda pair: pair[1].toordinal() - pair[0]):
            consecutive = [day for _, day in run]
            query = ReportQuery.over(Period(consecutive[0], consecutive[-1]), zone, provider=[self.provider])
            usd += run_report(query, viewer).totals.spend_usd
        return usd


def monthly_bills(month: Period, provider: str | None = None) -> list[MonthlyBill]:
    """Of the providers for which anything was imported or typed."""
    days = current_days().filter(day__range=(month.first, month.last))
    typed = InvoiceLine.objects.filter(month=month.first).order_by("pk")
    if provider is not None:
        days, typed = days.filter(bill__provider=provider), typed.filter(provider=provider)
    found: dict[str, MonthlyBill] = {}
    for day in days:
        bill = found.setdefault(day.bill.provider, MonthlyBill(day.bill.provider, month))
        (bill.money if day.is_money else bill.counts).setdefault(day.day, {})[day.bill.account] = day.lines
        if day.is_money:
            bill.covered_days.update(each for each in month.days if day.bill.first_day <= each <= day.bill.last_day)
    for line in typed:
        found.setdefault(line.provider, MonthlyBill(line.provider, month)).typed.append(line)
    return sorted(found.values(), key=lambda bill: bill.name)


def monthly_bill(month: Period, provider: str) -> MonthlyBill:
    return next(iter(monthly_bills(month, provider)), MonthlyBill(provider, month))
