"""A month's lines as the ledger, the seats and the bills stand now."""

from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal

from spendweb.cost_centres.models import UNALLOCATED, CostCentre
from spendweb.cost_centres.rules import BILLED_NOT_SEEN
from spendweb.finance import providers
from spendweb.finance.models import InvoiceLine
from spendweb.finance.monthly_bill import MonthlyBill, monthly_bills
from spendweb.finance.readers.bill import ZERO, Category
from spendweb.finance.statements.content import Billed, BillPart, Entry, Kind, Line, Tokens, summed
from spendweb.reports import fees
from spendweb.reports.figures import Figures
from spendweb.reports.periods import Period
from spendweb.reports.query import Row
from spendweb.visibility import Viewer

USAGE_GROUPS = ("cost_centre", "provider", "model")


def month_lines(month: Period, usage: Iterable[Row], viewer: Viewer, today: date) -> tuple[list[Line], list[Billed]]:
    """`usage` is the month's report, grouped at least by USAGE_GROUPS."""
    lines = summed([*usage_lines(month, usage), *(line for _, line in seat_lines(month, viewer, today))])
    billed, not_seen = [], []
    for bill in monthly_bills(month):
        if bill.has_money:
            parts, is_partial = _not_seen(bill, [line for line in lines if line.entry.provider == bill.provider])
            billed.append(Billed(bill.provider, bill.billed_usd, bill.billed_usd - sum(parts.values()), is_partial))
            for part, usd in parts.items():
                not_seen.append(
                    Line(Entry(month.first, BILLED_NOT_SEEN, Kind.BILLED_NOT_SEEN, bill.provider, part), usd)
                )
    return summed([*lines, *not_seen]), billed


def usage_lines(month: Period, usage: Iterable[Row]) -> Iterator[Line]:
    for row in usage:
        provider, model = row.group.get("provider", ""), row.group.get("model", "")
        for kind, usd in ((Kind.MEASURED, row.figures.measured_usd), (Kind.ESTIMATED, row.figures.estimated_usd)):
            if usd:
                yield Line(Entry(month.first, row.labels["cost_centre"], kind, provider, model), usd)


def seat_lines(month: Period, viewer: Viewer, today: date) -> Iterator[tuple[int, Line]]:
    """Each with the id of the seat's holder."""
    names = dict(CostCentre.objects.values_list("pk", "name"))
    for centre_id, charge in fees.by_cost_centre(fees.charges(month, {}, viewer, today)):
        seller = providers.seat_seller(charge.agent)
        entry = Entry(month.first, names[centre_id] if centre_id else UNALLOCATED, Kind.SEAT_FEES, seller, charge.agent)
        if charge.fee_usd:
            yield charge.user_id, Line(entry, charge.fee_usd)


def tokens_beside(usage: Iterable[Row]) -> list[Tokens]:
    sums: dict[str, Figures] = {}
    for row in usage:
        if row.figures.subscription_tokens or row.figures.unpriced_tokens:
            name = row.labels["cost_centre"]
            sums[name] = sums.get(name, Figures()) + row.figures
    return [Tokens(name, sums[name].subscription_tokens, sums[name].unpriced_tokens) for name in sorted(sums)]


def _not_seen(bill: MonthlyBill, ours: list[Line]) -> tuple[dict[str, Decimal], bool]:
    """What the statement needs, beside our own lines for this provider, to come to the bill."""
    parts = {
        BillPart.SEATS.value: bill.seats_usd,
        BillPart.TAX.value: bill.imported_usd(Category.TAX) + bill.typed_usd(InvoiceLine.Kind.TAX),
        BillPart.CREDIT.value: bill.imported_usd(Category.CREDIT) + bill.typed_usd(InvoiceLine.Kind.CREDIT),
        BillPart.OTHER.value: bill.imported_usd(Category.OTHER) + bill.typed_usd(InvoiceLine.Kind.OTHER),
    }
    our_usd = sum((line.usd for line in ours if line.entry.kind != Kind.SEAT_FEES), ZERO)
    # A partial bill is set against its own days. A whole one is set against our whole month, whatever its time zone.
    if is_partial := bool(bill.our_usd(bill.days_without_bill)):
        our_usd = bill.our_usd(bill.covered_days)
    parts[BillPart.USAGE.value] = bill.billed_usd - sum(parts.values()) - our_usd
    if bill.has_seats or (bill.has_invoice_total and bill.provider in providers.HAS_ONE_INVOICE):
        holding_seats = BillPart.SEATS if bill.has_seats else BillPart.USAGE
        parts[holding_seats.value] -= sum(line.usd for line in ours if line.entry.kind == Kind.SEAT_FEES)
    return parts, is_partial
