"""Suggests why a bill and the ledger differ, each time with the page that fixes it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import combinations

from ingest.ledger.models import Reason
from spendweb.finance import bills, providers
from spendweb.finance.monthly_bill import each_line
from spendweb.finance.readers.bill import ZERO, Category
from spendweb.finance.reconciliation.days import ALL_MODELS
from spendweb.finance.reconciliation.keys import by_key
from spendweb.finance.reconciliation.waterfall import Reconciliation
from spendweb.reports.fees import charges
from spendweb.reports.query import ReportQuery, run_report
from spendweb.reports.wording import tokens, usd
from spendweb.visibility import Viewer

SMALLEST_USD = Decimal("0.05")  # Below this, rounding to cents hides any pattern.
STEADY_WITHIN = Decimal("0.005")
MATCH_WITHIN = Decimal("0.05")
MOST_OF = Decimal("0.8")
MOST_KEYS = 3


@dataclass(frozen=True)
class Cause:
    kind: str
    title: str
    explanation: str
    details: dict[str, str] = field(default_factory=dict)  # What the page that fixes it can fill in.


def causes(found: Reconciliation, viewer: Viewer) -> list[Cause]:
    """`viewer` is the reader's own, so that people and keys are named only for those who may see them."""
    suggested = [*_bill_problems(found), *_steady_rate(found), *_web_searches(found), *_seats_in_total(found)]
    if not viewer.hides_people:
        unknown_billing = list(_unknown_billing(found, viewer))
        suggested += [*(unknown_billing or _unreported(found, viewer)), *_unpriced(found), *_not_billed(found)]
    return [*suggested, *_missing_detail(found)]


def _bill_problems(found: Reconciliation) -> Iterator[Cause]:
    bill = found.bill
    if any(each.provider == bill.provider for each in bills.incomplete(bill.month)):
        yield Cause("bill", "A page of the report is missing", "The last page that was imported says that more follow.")
    if bill.has_money and found.differences["days_without_bill"]:
        count = len(bill.days_without_bill)
        explanation = f"No import covers {count} of this month’s days, and Spendweb has usage on some of them."
        yield Cause("bill", "The bill covers only part of the month", explanation)
    totals: dict[str, dict[date, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for day, account, line in each_line(bill.money):
        totals[account][day] += line.usd
    for first, second in combinations(sorted(totals), 2):
        days = totals[first].keys() & totals[second].keys()
        alike = [day for day in days if _match(totals[first][day], totals[second][day], MATCH_WITHIN)]
        if 2 * len(alike) > len(days):
            explanation = f"The accounts “{first}” and “{second}” have the same daily totals. Remove one import."
            yield Cause("bill", "The same bill may have been imported twice", explanation)


def _steady_rate(found: Reconciliation) -> Iterator[Cause]:
    """Most of the money, on more than one day or model, is billed at one share of our rates."""
    pairs = [(each.billed_usd, each.our_usd + each.volume_usd) for each in found.comparisons]
    pairs = sorted((pair for pair in pairs if min(pair) >= SMALLEST_USD), key=lambda pair: pair[0] / pair[1])
    if len(pairs) < 2:
        return
    billed, expected = pairs[len(pairs) // 2]
    middle = billed / expected
    steady = [pair for pair in pairs if abs(pair[0] - middle * pair[1]) <= STEADY_WITHIN * pair[1] + SMALLEST_USD / 2]
    steady_usd = sum(expected for _, expected in steady)
    ratio = sum(billed for billed, _ in steady) / Decimal(steady_usd)
    if len(steady) < 2 or steady_usd < MOST_OF * sum(pair[1] for pair in pairs) or abs(ratio - 1) <= STEADY_WITHIN:
        return
    share = f"{round(abs(1 - ratio) * 100, 1).normalize():f}"
    if ratio > 1:
        explanation = "That is typical of a regional surcharge, or of a discount in Spendweb that has ended."
        yield Cause("prices", f"The bill is a steady {share}% above our rates", explanation)
        return
    # A new discount replaces the one that our rates already have.
    largest = max(found.comparisons, key=lambda each: each.our_usd)
    whole = 100 - ratio * (100 - found.rates.discount_percent(largest.model, found.bill.month.last))
    percent = f"{round(whole, 1).normalize():f}"
    details = {"provider": found.bill.provider, "percent": percent, "valid_from": f"{found.bill.month.first}T00:00"}
    explanation = f"That looks like a negotiated discount. Enter {percent}%, and Spendweb reprices the usage."
    yield Cause("discount", f"The bill is a steady {share}% below our rates", explanation, details)


def _web_searches(found: Reconciliation) -> Iterator[Cause]:
    searches_usd = found.bill.imported_usd(Category.WEB_SEARCH)
    if _match(searches_usd, -found.differences["price"] - found.differences["unexplained"], MATCH_WITHIN):
        explanation = (
            f"Spendweb includes them in each request’s cost, while the bill lists their {usd(searches_usd)} apart. "
            "The two steps cancel out, so there is nothing to fix."
        )
        yield Cause("none", "Web searches are on both sides", explanation)


def _seats_in_total(found: Reconciliation) -> Iterator[Cause]:
    bill, rest_usd = found.bill, found.differences["unexplained"]
    if bill.has_invoice_total and not bill.has_seats and rest_usd >= SMALLEST_USD:
        seats = charges(bill.month, {}, Viewer.system(), bill.month.last)
        if any(providers.seat_seller(seat.agent) == bill.provider for seat in seats):
            explanation = (
                "If it does, type in a Seats line with their amount, so that they are set against the seat fees."
            )
            yield Cause("bill", "The invoice’s total may include seats", explanation)


def _unknown_billing(found: Reconciliation, viewer: Viewer) -> Iterator[Cause]:
    gap_usd = sum((max(each.volume_usd + each.unexplained_usd, ZERO) for each in found.comparisons), ZERO)
    if not found.ours.if_metered_usd or not gap_usd:
        return
    bill = found.bill
    query = ReportQuery.over(bill.month, providers.zone(bill.provider), "user", provider=[bill.provider])
    people = run_report(query, viewer).rows if viewer.sees_people else []
    candidates = [(f"{row.labels['user']}’s usage", row.figures.if_metered_usd) for row in people]
    for whose, amount in (*candidates, ("usage", found.ours.if_metered_usd)):
        if _match(amount, gap_usd, MATCH_WITHIN):
            explanation = f"It would cost {usd(amount)} if it is paid per use, and the bill has {usd(gap_usd)} more."
            yield Cause("billing", f"The gap matches {whose} with unknown billing", explanation)
            return


def _unreported(found: Reconciliation, viewer: Viewer) -> Iterator[Cause]:
    unreported = [usage for usage in by_key(found, with_keys=viewer.sees_people) if usage.is_unreported]
    for usage in unreported[:MOST_KEYS]:
        if usage.usd >= SMALLEST_USD and (usage.api_key or usage.workspace):
            name = f"key “{usage.api_key}”" if usage.api_key else f"workspace “{usage.workspace}”"
            explanation = (
                f"Its {usd(usage.billed_usd or usage.usd)} fits into the usage that Spendweb never saw. "
                "It is probably an application that does not send its usage."
            )
            yield Cause("connect", f"The {name} seems to have no usage here", explanation)
    if not unreported and found.ours.unknown_billing_tokens and found.differences["volume"] > 0:
        explanation = (
            f"{tokens(found.ours.unknown_billing_tokens)} tokens are left out of our figure until it is known."
        )
        yield Cause("billing", "Some usage has unknown billing", explanation)


def _unpriced(found: Reconciliation) -> Iterator[Cause]:
    rows = [row for row in found.rows if row.figures.unpriced_tokens and row.group["reason"] != Reason.BILLING_UNKNOWN]
    if rows:
        models = ", ".join(sorted({row.group["model"] for row in rows})[:MOST_KEYS])
        count = tokens(sum(row.figures.unpriced_tokens for row in rows))
        yield Cause("unpriced", "Some usage has no price", f"Our figure leaves out {count} tokens of {models}.")


def _not_billed(found: Reconciliation) -> Iterator[Cause]:
    missing_usd = sum((each.our_usd for each in found.comparisons if not each.billed_usd), ZERO)
    if missing_usd >= SMALLEST_USD:
        explanation = (
            f"Spendweb has {usd(missing_usd)} on days and models for which the bill has nothing. "
            "The export may have been filtered, or another account or a plan paid for that usage."
        )
        yield Cause("bill", "Some of our usage is not on this bill", explanation)


def _missing_detail(found: Reconciliation) -> Iterator[Cause]:
    unexplained = [each for each in found.comparisons if abs(each.unexplained_usd) >= SMALLEST_USD]
    if any(each.model == ALL_MODELS for each in unexplained):
        yield Cause(
            "bill", "The bill does not name its models", "Export it again, grouped by line item or description."
        )
    elif any(each.their_tokens is None for each in unexplained) and found.bill.provider in ("anthropic", "openai"):
        explanation = "Import the usage export for the same days and account, to split the gap into volume and price."
        yield Cause("bill", "The provider’s token counts are missing", explanation)


def _match(one: Decimal, other: Decimal, share: Decimal) -> bool:
    return one >= SMALLEST_USD and abs(one - other) <= share * one
