"""A month's statement, and closing and reopening it."""

from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from spendweb.finance import months
from spendweb.finance.cents import rounded
from spendweb.finance.models import Statement
from spendweb.finance.statements import closing, stored
from spendweb.finance.statements.checklist import checklist
from spendweb.finance.statements.content import Kind
from spendweb.finance.statements.files import FORMATS
from spendweb.finance.statements.reading import MonthStatement
from spendweb.finance.statements.table import Table
from spendweb.pages.accounts.guards import admin_required, finance_required
from spendweb.pages.finance.frame import chosen_month, month_context, month_url
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.periods import Period


class CloseMonth(Change):
    button = "Close the month"

    def apply(self) -> HttpResponse:
        closing.close(self.subject, now=timezone.now(), actor=self.actor)
        return self.done(f"{months.label(self.subject)} is closed.", month_url("statement", self.subject))


class ReopenMonth(Change):
    button = "Reopen the month"
    style = "danger"
    reason = forms.CharField(max_length=500, help_text="It is shown with the earlier version, and audited.")

    def current(self) -> dict[str, Any]:
        return {"version": Statement.objects.filter(month=self.subject.first).count()}

    def apply(self) -> HttpResponse:
        closing.reopen(self.subject, self.cleaned_data["reason"], actor=self.actor)
        return self.done(f"{months.label(self.subject)} is open again.", month_url("statement", self.subject))


@finance_required
def statement_page(request: HttpRequest) -> HttpResponseBase:
    month, now, version = chosen_month(request), timezone.now(), request.GET.get("version", "")
    if version and not (version.isascii() and version.isdecimal() and len(version) < 7):
        raise BadRequest("A version is a whole number.")
    statement = MonthStatement.find(month, now, int(version) if version else None)
    if request.GET.get("format") in FORMATS:
        return statement.download(request.GET["format"], request.user)
    table, latest = statement.table(), stored.closed().last()
    versions = Statement.objects.filter(month=month.first).exclude(reopening=None)
    context = {
        "closed": statement.closed,
        "table": table,
        "bills": _bills(table),
        "why_not_closable": "" if statement.closed else closing.why_not_closable(month, now),
        "can_reopen": latest is not None and latest == statement.closed,
        "reopened": versions.select_related("closing", "reopening").order_by("-version"),
    }
    return render(request, "finance/statement.html", context | month_context(month))


@admin_required
@saves_changes
def close_page(request: HttpRequest) -> HttpResponse:
    month, now = chosen_month(request), timezone.now()
    context: dict[str, Any] = {"refusal": closing.why_not_closable(month, now)}
    if not context["refusal"]:
        fixes = _fixes(month)
        context["checks"] = [(check, *fixes[check.key]) for check in checklist(month, viewer_of(request), now)]
        context["table"] = MonthStatement.find(month, now).table()
    return change_page(request, "finance/close.html", context | month_context(month), month, close=CloseMonth)


@admin_required
@saves_changes
def reopen_page(request: HttpRequest) -> HttpResponse:
    month = chosen_month(request)
    context = {
        "title": f"Reopen {months.label(month)}",
        "lede": "Its figures follow the ledger again until you close it. The closed version and its files are kept.",
        "back": month_url("statement", month),
    }
    return change_page(request, "components/change_page.html", context, month, reopen=ReopenMonth)


def _bills(table: Table) -> list[dict[str, Any]]:
    """Each bill, as what the cost centres' rows hold of it and the lines that make up the rest."""
    own = [line for line in table.lines if line.entry.month == table.content.month]
    found = []
    for bill in table.content.bills:
        lines = [
            line for line in own if (line.entry.kind, line.entry.provider) == (Kind.BILLED_NOT_SEEN, bill.provider)
        ]
        billed_usd, not_seen_usd = rounded(bill.billed_usd), sum(line.usd for line in lines)
        amounts = {"billed_usd": billed_usd, "not_seen_usd": not_seen_usd, "seen_usd": billed_usd - not_seen_usd}
        found.append({"provider": bill.provider, "is_partial": bill.is_partial, "lines": lines, **amounts})
    return found


def _fixes(month: Period) -> dict[str, tuple[str, str]]:
    """For each item of the checklist, the link that deals with it."""
    return {
        "waiting": ("See the progress", reverse("system")),
        "failed": ("See the uploads", reverse("uploads")),
        "silent": ("See the laptops", reverse("devices")),
        "held": ("Accept or void them", reverse("held")),
        "unpriced": ("Add prices", reverse("unpriced")),
        "billing": ("Tell us how this is paid for", reverse("unknown-billing")),
        "bills": ("Import or type in a bill", month_url("bills", month)),
        "gaps": ("See why", month_url("reconciliation", month)),
        "unallocated": ("Add rules", month_url("cost-centres", month)),
    }
