"""Findings, session time, estimates and outcomes on other areas' pages."""

from dataclasses import asdict
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.urls import reverse

from ingest.ledger.models import AgentSession, LedgerChange
from spendweb.insights import advice, outcomes
from spendweb.insights.estimate import CACHES
from spendweb.insights.estimate_vs_actual import compare
from spendweb.insights.models import SessionProfile
from spendweb.insights.pull_requests.costs import is_lower_bound
from spendweb.insights.task_costs import Score
from spendweb.pages.review.scope import Scope
from spendweb.reports.columns import COLUMNS
from spendweb.reports.figures import Figures
from spendweb.reports.wording import Number, tokens, usd
from spendweb.visibility import Viewer

register = template.Library()
register.filter("factor", advice.factor)


@register.filter
def amounts(figures: Figures) -> list[tuple[str, str]]:
    """Each column that holds something, in its own unit and with its name."""
    return [(column.words(amount), column.noun) for column in COLUMNS.values() if (amount := column.amount(figures))]


@register.filter
def in_unit_of(amount: Number, score: Score) -> str:
    """An amount that comes from the score's usage, and so shares its doubts."""
    text = usd(amount, "estimate" if score.figures.estimated_usd else "") if score.unit == "usd" else tokens(amount)
    return f"at least {text}" if score.at_least else text


@register.filter
def cost(figures: Figures) -> str:
    """Measured plus estimated dollars. Show the four cost types beside it."""
    if not figures.spend_usd:
        return f"{tokens(figures.tokens)} tokens" if figures.tokens else "None"
    text = usd(figures.spend_usd, "estimate" if figures.estimated_usd else "")
    return f"at least {text}" if is_lower_bound(figures) else text


@register.filter
def whole_usd(amount: Number | None) -> str:
    """For a forecast, whose cents mean nothing."""
    return usd(amount) if amount is None or -10 < amount < 10 else usd(round(amount)).removesuffix(".00")


@register.inclusion_tag("insights/later.html")
def top_findings(scope: Scope) -> dict[str, str]:
    return {"title": "Findings", "url": scope.url_at(reverse("findings-top"))}


@register.inclusion_tag("insights/later.html")
def session_time(scope: Scope) -> dict[str, str]:
    return {"title": "Session time", "url": scope.url_at(reverse("session-time"))}


@register.inclusion_tag("insights/session.html", takes_context=True)
def session_insights(context: Context, session: AgentSession, viewer: Viewer) -> dict[str, Any]:
    profile = SessionProfile.objects.filter(session=session).first()
    compared = compare(session, profile, viewer) if profile else None
    is_admin = context["request"].user.is_admin
    return {
        "session": session,
        "profile": profile,
        "is_behind": LedgerChange.objects.filter(session_id=session.pk).exists(),
        "compared": compared,
        "estimate_query": compared
        and urlencode(asdict(compared.shape) | {"cache": compared.cache, "model1": compared.model}),
        "estimates": [(kind, CACHES[kind], each) for kind, each in compared.estimates.items()] if compared else [],
        "attempts": outcomes.attempts_in(session),
        "may_record": outcomes.open_to_outcomes(viewer, is_admin=is_admin).filter(pk=session.pk).exists(),
    }
