"""What to look at before closing a month. Nothing here blocks the closing."""

from dataclasses import dataclass
from datetime import datetime

from ingest.ledger.held import held_requests
from ingest.uploads.pending import pending_jobs
from ingest.uploads.receipts import failed_uploads
from spendweb.cost_centres.models import UNALLOCATED
from spendweb.devices.health import silent_devices
from spendweb.finance import bills, providers
from spendweb.finance.models import GapAlert
from spendweb.finance.monthly_bill import monthly_bills
from spendweb.finance.reconciliation.gaps import gaps
from spendweb.reports import wording
from spendweb.reports.periods import Period
from spendweb.reports.query import Report, ReportQuery, run_reports
from spendweb.visibility import Viewer


@dataclass(frozen=True)
class Check:
    key: str
    title: str
    problem: str  # Empty if all is well.


def checklist(month: Period, viewer: Viewer, now: datetime) -> list[Check]:
    """While people are hidden, it says that there is such usage and not how much."""
    start, end = month.bounds(viewer.zone)
    query = ReportQuery.over(month, viewer.zone)
    by_provider, by_centre = run_reports(query, Viewer.system(), [("provider",), ("cost_centre",)])
    totals = by_provider.totals

    def tokens(count: int, problem: str) -> str:
        return f"{wording.tokens(count) if viewer.sees_people else 'Some'} tokens {problem}" if count else ""

    waiting, failed = pending_jobs(), failed_uploads()
    silent = silent_devices(min(end, now)).count()
    held = held_requests().filter(occurred_at__gte=start, occurred_at__lt=end).count()
    is_unallocated = any(row.figures.spend_usd for row in by_centre.rows if row.labels["cost_centre"] == UNALLOCATED)
    no_price = totals.unpriced_tokens - totals.unknown_billing_tokens
    return [
        Check(
            "waiting", "Waiting uploads", _counted(waiting, "upload or recount", "uploads or recounts", "still to do")
        ),
        Check("failed", "Failed uploads", _counted(failed, "upload", "uploads", "could not be counted")),
        Check(
            "silent",
            "Silent laptops",
            _counted(silent, "laptop has", "laptops have", "not synced since the month ended"),
        ),
        Check("held", "Held usage", _counted(held, "request is", "requests are", "held and in no figure")),
        Check("unpriced", "Unpriced usage", tokens(no_price, "have no price, so they are not in the total.")),
        Check(
            "billing",
            "Unknown billing",
            tokens(
                totals.unknown_billing_tokens, "may be paid per use or covered by a plan, so they are not in the total."
            ),
        ),
        Check("bills", "Missing bills", _missing_bills(month, by_provider)),
        Check("gaps", "Gaps to the bills", _large_gaps(month, viewer)),
        Check("unallocated", "Unallocated spend", "Some spend has no cost centre." if is_unallocated else ""),
    ]


def _counted(count: int, one: str, many: str, rest: str) -> str:
    return f"{count:,} {one if count == 1 else many} {rest}." if count else ""


def _missing_bills(month: Period, by_provider: Report) -> str:
    found = {bill.provider: bill for bill in monthly_bills(month) if bill.has_money}
    used = {row.group["provider"] for row in by_provider.rows if row.figures.spend_usd}
    problems = {
        "There is no bill from {}.": used - found.keys(),
        "The bill from {} lacks days on which there was usage.": {
            provider for provider, bill in found.items() if bill.our_usd(bill.days_without_bill)
        },
        "The report from {} lacks its last page.": {bill.provider for bill in bills.incomplete(month)},
    }
    return " ".join(
        text.format(", ".join(sorted(map(providers.name, names)))) for text, names in problems.items() if names
    )


def _large_gaps(month: Period, viewer: Viewer) -> str:
    percent = GapAlert.current().percent
    large = [gap for gap in gaps(month, viewer) if gap.is_over(percent)]
    return " ".join(f"{gap.bill.name}’s usage charges differ from ours by {gap.percent}%." for gap in large)
