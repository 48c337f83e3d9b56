"""Seats and rules in templates, and the fees beside the subscription column."""

from typing import Any

from django import template
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from ingest.sources.registry import title_of
from pricing.plans import days
from pricing.plans.models import BillingRule, Seat
from spendweb.pages.review.scope import Scope
from spendweb.pages.ui.zone import organisation_of
from spendweb.reports import wording
from spendweb.reports.fees import fees
from spendweb.reports.figures import Figures
from spendweb.reports.seats import Line, Verdict

VERDICT_STYLES = {
    Verdict.ON_API_KEY: "bad",
    Verdict.UNUSED: "warn",
    Verdict.METERED_CHEAPER: "warn",
    Verdict.WORTH_IT: "good",
}

register = template.Library()
register.filter("agent_name", title_of)


@register.inclusion_tag("plans/fees.html", takes_context=True)
def seat_fees(context: template.Context, scope: Scope | None) -> dict[str, Any]:
    """It also asks the plan question, which first matters when there is subscription usage."""
    if not scope:
        return {}
    has_subscription_usage = getattr(context.get("totals"), "subscription_tokens", 0)
    is_answered = organisation_of(context["request"]).plan_question_answered
    return {
        "fees": fees(scope.period, scope.filters, scope.viewer, scope.today),
        "so_far": scope.period.last > scope.today,
        "url": scope.url_at(reverse("seats")),
        "asks_plan_question": scope.user.is_admin and has_subscription_usage and not is_answered,
    }


@register.simple_tag(takes_context=True)
def seat_tab(context: template.Context, url_name: str, label: str) -> SafeString:
    is_current = context["request"].resolver_match.url_name == url_name
    link = '<a href="{}" aria-current="page">{}</a>' if is_current else '<a href="{}">{}</a>'
    return format_html(link, reverse(url_name), label)


@register.filter
def usage_url(line: Line) -> str:
    return reverse("person", args=[line.user.pk], query={"from": line.first, "to": line.last, "agent": line.agent})


@register.filter
def verdict_style(verdict: Verdict) -> str:
    return VERDICT_STYLES.get(verdict, "")


@register.filter
def unknown_usage(figures: Figures | None) -> str:
    if figures is None:
        return "Figures are hidden"
    if not figures.tokens:
        return f"{figures.requests:,} request{pluralize(figures.requests)} without token counts"
    cost = f", about {wording.usd(figures.if_metered_usd)} if paid per use" if figures.if_metered_usd else ""
    return f"{wording.tokens(figures.tokens)} tokens{cost}"


@register.filter
def metered_parts(figures: Figures) -> str:
    parts = (
        figures.measured_usd and f"{wording.usd(figures.measured_usd)} measured",
        figures.estimated_usd and f"{wording.usd(figures.estimated_usd, 'estimate')} estimated",
        figures.unpriced_tokens and f"{wording.tokens(figures.unpriced_tokens)} unpriced tokens",
    )
    return " + ".join(str(part) for part in parts if part)


@register.filter
def days_covered(row: Seat | BillingRule) -> str:
    zone = timezone.get_current_timezone()
    first = days.first_day(row.valid_from, zone) if row.valid_from else None
    last = days.last_day(row.valid_to, zone) if row.valid_to else None
    if first and last:
        return wording.days(first, max(first, last))
    if first:
        return f"From {wording.days(first, first)}"
    return f"Through {wording.days(last, last)}" if last else "Always"
