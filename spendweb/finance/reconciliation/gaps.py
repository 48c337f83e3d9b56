"""How far a month's usage charges are from the ledger, for the review, the checklist and the alert."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import ROUND_CEILING, Decimal

from spendweb.budgets.alerts.raising import raise_alert
from spendweb.budgets.models import AlertKind
from spendweb.finance import months
from spendweb.finance.models import BillDay, GapAlert
from spendweb.finance.monthly_bill import MonthlyBill, each_line, monthly_bills
from spendweb.finance.readers.bill import ZERO, Category
from spendweb.finance.reconciliation.waterfall import hidden_providers
from spendweb.reports.periods import Period
from spendweb.reports.wording import usd
from spendweb.visibility import Viewer

SETTLING_TIME = timedelta(days=2)  # Bills lag, and laptops send late.
WATCHED_TIME = timedelta(days=366)
SMALLEST_ALERT_USD = Decimal(1)
# Our figure for a request includes its web searches, and nothing that a plan covers.
USAGE = (Category.USAGE, Category.WEB_SEARCH, Category.ALLOWANCE)


@dataclass(frozen=True)
class Gap:
    bill: MonthlyBill
    billed_usd: Decimal
    our_usd: Decimal
    rounding_usd: Decimal

    @property
    def usd(self) -> Decimal:
        return abs(self.billed_usd - self.our_usd)

    @property
    def percent(self) -> Decimal:
        """Of the larger figure, and rounded up, so that "within" is true."""
        larger = max(abs(self.billed_usd), self.our_usd)
        return round(100 * self.usd / larger if larger else ZERO, 3).quantize(Decimal("0.1"), ROUND_CEILING)

    def is_over(self, percent: Decimal) -> bool:
        return self.percent > percent and self.usd - self.rounding_usd >= SMALLEST_ALERT_USD


def gaps(month: Period, viewer: Viewer, through: date = date.max) -> list[Gap]:
    """For each provider with imported charges, on the days that its bill covers."""
    imported = [bill for bill in monthly_bills(month) if bill.money]
    hidden = hidden_providers(month, viewer) if imported else set()
    return [_gap(bill, through) for bill in imported if bill.provider not in hidden]


def raise_gap_alerts(now: datetime) -> None:
    """Once for each provider and month."""
    percent, viewer = GapAlert.current().percent, Viewer.lead()
    for first in BillDay.objects.filter(is_money=True, day__gte=(now - WATCHED_TIME).date()).dates("day", "month"):
        month = months.of(first)
        for gap in gaps(month, viewer, (now - SETTLING_TIME).date()):
            if gap.is_over(percent):
                raise_alert(
                    AlertKind.BILL_GAP,
                    f"{gap.bill.provider}:{first}",
                    title=f"{gap.bill.name}’s bill for {months.label(month)} differs by {gap.percent}%",
                    body=f"It charges {usd(gap.billed_usd)} for usage, and Spendweb counted {usd(gap.our_usd)}. "
                    "The percentage is of the larger figure. Open the reconciliation to see why.",
                    path=f"/month-end/reconciliation?month={months.slug(month)}&provider={gap.bill.provider}",
                    now=now,
                    facts={"provider": gap.bill.provider, "month": months.slug(month), "percent": str(gap.percent)},
                )


def _gap(bill: MonthlyBill, through: date) -> Gap:
    lines = [line for day, _, line in each_line(bill.money) if day <= through and line.item.category in USAGE]
    our_usd = bill.our_usd(day for day in bill.covered_days if day <= through)
    return Gap(bill, sum((line.usd for line in lines), ZERO), our_usd, sum((line.rounding_usd for line in lines), ZERO))
