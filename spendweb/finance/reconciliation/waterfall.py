"""The steps from our figure to the provider's. They add up exactly."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from django.core.exceptions import PermissionDenied

from pricing.book.load import current_book
from spendweb.finance import providers
from spendweb.finance.models import InvoiceLine
from spendweb.finance.monthly_bill import MonthlyBill
from spendweb.finance.readers.bill import ZERO, Category
from spendweb.finance.reconciliation.days import Comparison, DayComparer, summed
from spendweb.finance.reconciliation.rates import Rates
from spendweb.reports.figures import Figures, total
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, Row, run_report
from spendweb.visibility import TOO_FEW_PEOPLE, Viewer


@dataclass(frozen=True)
class Reconciliation:
    bill: MonthlyBill
    ours: Figures
    rows: list[Row]  # The ledger's, by day, model, column and reason.
    comparisons: list[Comparison]
    differences: dict[str, Decimal]
    rates: Rates


def reconcile(bill: MonthlyBill, viewer: Viewer) -> Reconciliation:
    """While people are hidden, only the month's totals may be shown. Raises PermissionDenied where they may not."""
    if bill.provider in hidden_providers(bill.month, viewer):
        raise PermissionDenied(f"{TOO_FEW_PEOPLE} The bill itself is on the Bills page.")
    groups = ("day", "model", "column", "reason")
    query = ReportQuery.over(bill.month, providers.zone(bill.provider), *groups, provider=[bill.provider])
    rows = run_report(query, Viewer.system(), labels=False).rows
    rates = Rates(current_book(), bill.provider, {row.group["model"] for row in rows})
    comparer = DayComparer(bill, rows, rates)
    comparisons = [each for day in sorted(bill.covered_days) for each in comparer.compare(day)]
    differences = _differences(bill, rows, summed(comparisons))
    return Reconciliation(bill, total(row.figures for row in rows), rows, comparisons, differences, rates)


def hidden_providers(month: Period, viewer: Viewer) -> set[str]:
    """The providers whose measured or estimated total for the month rests on too few hidden people."""
    if viewer.sees_people:
        return set()
    users = defaultdict(set)
    for row in run_report(ReportQuery.over(month, viewer.zone, "provider", "column", "user"), Viewer.system()).rows:
        if row.figures.spend_usd:
            users[row.group["provider"], row.group["column"]].add(row.group["user"])
    return {provider for (provider, _), adding in users.items() if not viewer.may_show_total(adding)}


def _differences(bill: MonthlyBill, rows: list[Row], compared: Comparison) -> dict[str, Decimal]:
    covered_usd = sum((row.figures.spend_usd for row in rows if row.group["day"] in bill.covered_days), ZERO)
    not_imported_usd = covered_usd - sum(row.figures.spend_usd for row in rows)
    unexplained_usd = compared.unexplained_usd + bill.billed_usd - bill.itemised_usd
    if bill.has_invoice_total:  # It covers the days that no import does, but not line by line.
        unexplained_usd, not_imported_usd = unexplained_usd + not_imported_usd, ZERO
    return {
        "days_without_bill": not_imported_usd,
        # The list value of our plan usage, less the allowance that the bill gives for it.
        "plan_allowance": compared.our_usd - covered_usd + bill.imported_usd(Category.ALLOWANCE),
        "volume": Decimal(compared.volume_usd),
        "price": Decimal(compared.price_usd),
        "rounding": Decimal(compared.rounding_usd),
        "other_charges": bill.imported_usd(Category.WEB_SEARCH, Category.OTHER, Category.TAX, Category.CREDIT),
        "seats": bill.seats_usd,
        "typed_lines": bill.typed_usd(InvoiceLine.Kind.TAX, InvoiceLine.Kind.CREDIT, InvoiceLine.Kind.OTHER),
        "unexplained": unexplained_usd,
    }
