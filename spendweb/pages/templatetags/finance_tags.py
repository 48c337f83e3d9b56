"""Filters for the month-end pages, and the review's line about the bills: `{% load finance_tags %}`."""

from decimal import Decimal
from typing import Any

from django import template
from django.template import Context

from spendweb.cost_centres.rules import BILLED_NOT_SEEN
from spendweb.finance import months, providers
from spendweb.finance.cents import rounded
from spendweb.finance.models import GapAlert
from spendweb.finance.reconciliation.gaps import gaps
from spendweb.finance.statements.content import Kind
from spendweb.finance.statements.table import Table, TableRow
from spendweb.pages.finance.frame import month_url
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports import wording
from spendweb.reports.periods import Period

register = template.Library()
register.filter("provider_name", providers.name)
register.filter("month_slug", months.slug)


@register.filter
def cents(usd: Decimal | int | str | None, cost_type: str = "") -> str:
    """Always two decimal places, as on an invoice. No amount is a dash."""
    return wording.UNKNOWN if usd in (None, "") else wording.usd(rounded(Decimal(usd or 0)), cost_type)


@register.filter
def signed_cents(usd: Decimal | int | str | None) -> str:
    amount = rounded(Decimal(usd or 0))
    return wording.signed_usd(amount) if amount else wording.UNKNOWN


@register.simple_tag
def reconciliation_url(month: Period, provider: str) -> str:
    return month_url("reconciliation", month, provider=provider)


@register.simple_tag
def statement_cell(table: Table, row: TableRow, column: str) -> str:
    """What is withheld says so, as a dash would read as nothing."""
    tokens = {"subscription": row.subscription_tokens, "unpriced": row.unpriced_tokens}
    is_withheld = column in table.content.withheld
    if column in row.usd:
        return cents(row.usd[column], column) + (" (part hidden)" if is_withheld else "")
    if column == Kind.BILLED_NOT_SEEN and row is not table.totals and row.cost_centre != BILLED_NOT_SEEN:
        return wording.UNKNOWN  # Bills belong to no cost centre.
    if tokens.get(column):
        return wording.tokens(tokens[column])
    return "Hidden" if is_withheld else wording.UNKNOWN


@register.inclusion_tag("finance/bill_check.html", takes_context=True)
def bill_check(context: Context, period: Period) -> dict[str, Any]:
    """Nothing, unless the period is a calendar month with an imported bill."""
    request = context["request"]
    viewer = viewer_of(request)
    if not viewer.reads_everything or period.days != months.of(period.first).days:
        return {}
    month = months.of(period.first)
    found = gaps(month, viewer)
    percent = GapAlert.current().percent if found else Decimal(0)
    return {"gaps": [(gap, gap.is_over(percent)) for gap in found], "month": month, "user": request.user}
