"""The findings page, and the cards that other pages fetch once they have loaded."""

from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_safe

from ingest.ledger.models import AgentSession
from ingest.uploads.pending import pending_jobs
from pricing.book.load import current_book
from spendweb.insights import advice
from spendweb.insights.findings import Comparisons, Finding, largest_sessions, savings
from spendweb.insights.other_rates import FlatRate
from spendweb.insights.session_time import session_time
from spendweb.insights.stored import is_behind
from spendweb.pages.review.scope import Scope, explains_bad_queries, read_scope
from spendweb.reports.query import run_report

ON_THE_REVIEW = 3
SESSIONS_SHOWN = 3


def _rate(label: str) -> forms.DecimalField:
    return forms.DecimalField(min_value=0, max_value=100_000, decimal_places=6, required=False, label=label)


class RatesForm(forms.Form):
    other = forms.CharField(
        max_length=300, required=False, label="Another model", widget=forms.TextInput(attrs={"list": "model-names"})
    )
    flat_input = _rate("Input, $ per million")
    flat_output = _rate("Output, $ per million")

    def flat_rate(self) -> FlatRate | None:
        """One rate alone stands for all tokens."""
        given: list[Decimal | None] = [self.cleaned_data.get(name) for name in ("flat_input", "flat_output")]
        rates = [rate for rate in given if rate is not None]
        return FlatRate(rates[0], rates[-1]) if rates else None


@require_safe
@explains_bad_queries
def findings_page(request: HttpRequest) -> HttpResponse:
    scope, form = read_scope(request), RatesForm(request.GET)
    status, query, viewer = 200 if form.is_valid() else 400, scope.query(), scope.viewer
    compared = Comparisons(query, viewer, timezone.now(), form.cleaned_data.get("other", ""), form.flat_rate())
    found = savings(query, viewer, by_model=True)
    context = {
        "form": form,
        "compared": compared,
        "savings": [(each, _sessions(each, scope)) for each in found],
        "replaces_charges": _replaces_charges(found) or (compared.as_run and compared.as_run.exact_usd),
        "charged_usd": None if compared.is_withheld else run_report(query, viewer).totals.exact_usd,
        "known_models": sorted({model for _, model in current_book().models()}),
        "same_tokens": advice.SAME_TOKENS,
    }
    return render(request, "insights/findings.html", context | common_context(scope), status=status)


def _replaces_charges(findings: list[Finding]) -> bool:
    """Whether they value, at the price list's rates, requests for which the provider reported its own charge."""
    return any(finding.amount.exact_usd for finding in findings)


def _sessions(finding: Finding, scope: Scope) -> list[dict[str, Any]]:
    rows = largest_sessions(finding, scope.query(), scope.viewer, SESSIONS_SHOWN)
    sessions = AgentSession.objects.filter(scope.viewer.owners()).defer("facts").select_related("user")
    found = sessions.in_bulk([row.group["session"] for row in rows if row.group["session"]])
    return [{"session": found[pk], "amount": row.figures} for row in rows if (pk := row.group["session"]) in found]


@require_safe
@explains_bad_queries
def top_findings(request: HttpRequest) -> HttpResponse:
    scope = read_scope(request)
    found = savings(scope.query(), scope.viewer)[:ON_THE_REVIEW]
    context = {
        "findings": found,
        "replaces_charges": _replaces_charges(found),
        "url": scope.url_at(reverse("findings")),
    }
    return render(request, "insights/top_findings.html", context | common_context(scope))


@require_safe
@explains_bad_queries
def session_time_card(request: HttpRequest) -> HttpResponse:
    scope = read_scope(request)
    context = common_context(scope)
    try:
        context["time"] = session_time(scope.query(), scope.viewer)
    except PermissionDenied as refusal:
        context["refusal"] = refusal
    return render(request, "insights/session_time.html", context)


def common_context(scope: Scope) -> dict[str, Any]:
    viewer = scope.viewer
    return {
        "scope": scope,
        "hides_people": not viewer.sees_in_full(viewer.restrict(scope.filters)),
        "is_behind": is_behind(scope.query(), viewer) or bool(pending_jobs()),
    }
