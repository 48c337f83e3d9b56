"""Why a bill differs from the ledger: a waterfall, likely causes, and the days, models and keys behind it."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from spendweb.finance import providers
from spendweb.finance.cents import apportion
from spendweb.finance.monthly_bill import monthly_bills
from spendweb.finance.readers.bill import ZERO, Category
from spendweb.finance.reconciliation.causes import Cause, causes
from spendweb.finance.reconciliation.days import Comparison, summed
from spendweb.finance.reconciliation.keys import by_key
from spendweb.finance.reconciliation.waterfall import Reconciliation, reconcile
from spendweb.pages.accounts.guards import finance_required
from spendweb.pages.finance.frame import chosen_month, month_context, month_url
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.periods import Period
from spendweb.visibility import Viewer

MOST_KEYS = 100
STEPS = {
    "measured": ("Measured", "What Spendweb counted, at our rates"),
    "estimated": ("Estimated", "What Spendweb estimated"),
    "days_without_bill": ("Days without a bill", "Our usage on days that no import covers"),
    "plan_allowance": ("Plan usage beyond the allowance", "Our plan usage at list prices, less the bill’s allowance"),
    "never_seen": ("Usage that we never saw", "The provider counted more tokens, shown at our rates"),
    "not_billed": ("Usage that they did not bill", "The provider counted fewer tokens, shown at our rates"),
    "price": ("Price", "The same tokens cost a different amount"),
    "rounding": ("Rounding", "The provider rounds each row of its export"),
    "other_charges": ("Charges that are not tokens", "Such as web searches, code execution and tax"),
    "seats": ("Seats", "The seats on this bill"),
    "typed_lines": ("Entered by hand", "Tax, credits and other charges that an admin typed in"),
    "unexplained": ("Unexplained", "There are no token counts or lines that explain this part"),
}


@dataclass(frozen=True)
class Step:
    key: str
    label: str
    meaning: str
    usd: Decimal
    bar_style: str

    @property
    def direction(self) -> str:
        """Empty for the figures at either end."""
        return "" if self.key in ("measured", "estimated", "billed") else "up" if self.usd > 0 else "down"


@finance_required
def reconciliation_page(request: HttpRequest) -> HttpResponse:
    month, viewer = chosen_month(request), viewer_of(request)
    bills = {bill.provider: bill for bill in monthly_bills(month) if bill.has_money}
    provider = request.GET.get("provider") or next(iter(bills), "")
    context = {"bills": bills.values(), "provider": provider, "zone": providers.zone(provider), **month_context(month)}
    if provider in bills:
        try:
            found = reconcile(bills[provider], Viewer.lead())
        except PermissionDenied as refusal:
            context["refusal"] = str(refusal)
        else:
            context |= {
                "steps": _steps(found),
                "ours": found.ours,
                "causes": [(cause, *_fix(cause, month)) for cause in causes(found, viewer)],
                **({} if viewer.hides_people else _drill_down(found, request, viewer)),
            }
    return render(request, "finance/reconciliation.html", context)


def _steps(found: Reconciliation) -> list[Step]:
    """The last step is the bill."""
    volumes = [each.volume_usd for each in found.comparisons]
    amounts = {
        "measured": found.ours.measured_usd,
        "estimated": found.ours.estimated_usd,
        "never_seen": sum((usd for usd in volumes if usd > 0), ZERO),
        "not_billed": sum((usd for usd in volumes if usd < 0), ZERO),
        **found.differences,
    }
    cents = {key: usd for key, usd in apportion({key: amounts[key] for key in STEPS}).items() if usd}
    levels = list(accumulate(cents.values(), initial=ZERO))
    low, span = min(levels), max(levels) - min(levels) or 1

    def step(key: str, label: str, meaning: str, start: Decimal, end: Decimal) -> Step:
        left, width = (f"{100 * usd / span:.2f}" for usd in (min(start, end) - low, abs(end - start)))
        return Step(key, label, meaning, end - start, f"margin-left: {left}%; width: {width}%")

    steps = [step(key, *STEPS[key], *ends) for key, ends in zip(cents, pairwise(levels), strict=True)]
    return [*steps, step("billed", f"Billed by {found.bill.name}", "", ZERO, levels[-1])]


def _drill_down(found: Reconciliation, request: HttpRequest, viewer: Viewer) -> dict[str, Any]:
    day = next((each for each in found.bill.month.days if str(each) == request.GET.get("day")), None)
    model = request.GET.get("model", "")
    chosen = [each for each in found.comparisons if day in (None, each.day) and model in ("", each.model)]
    days: dict[date | None, list[Comparison]] = defaultdict(list)
    models: dict[str, list[Comparison]] = defaultdict(list)
    for each in chosen:
        days[each.day].append(each)
        models[each.model].append(each)
    others: dict[str, Decimal] = defaultdict(Decimal)
    for line in found.bill.lines:
        if line.item.category != Category.USAGE:
            others[line.item.description] += line.usd
    return {
        "day": day,
        "model": model,
        "by_day": [summed(parts, day=key) for key, parts in days.items()],
        "by_model": sorted((summed(parts, model=key) for key, parts in models.items()), key=lambda e: -abs(e.gap_usd)),
        "by_key": by_key(found, with_keys=viewer.sees_people, day=day, model=model)[:MOST_KEYS],
        "other_charges": sorted((pair for pair in others.items() if pair[1]), key=lambda pair: -abs(pair[1])),
    }


def _fix(cause: Cause, month: Period) -> tuple[str, str]:
    return {
        "bill": ("Go to the bills", month_url("bills", month)),
        "discount": ("Add the discount", f"{reverse('price-add', args=['discounts'])}?{urlencode(cause.details)}"),
        "prices": ("Check the prices", reverse("prices")),
        "billing": ("Tell us how this is paid for", reverse("unknown-billing")),
        "connect": ("Connect it", reverse("connect")),
        "unpriced": ("Add prices", reverse("unpriced")),
    }.get(cause.kind, ("", ""))
