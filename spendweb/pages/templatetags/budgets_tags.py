"""Budgets in templates, and their part of the review."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from django import template
from django.template import Context
from django.utils import timezone

from spendweb.budgets import wording
from spendweb.budgets.alerts.audience import visible_alerts
from spendweb.budgets.alerts.delivery import undelivered
from spendweb.budgets.models import Alert, AlertKind, Budget
from spendweb.budgets.usage import State
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.budgets.rows import budget_rows
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.wording import tokens, usd

register = template.Library()

SHOWN = 2
LABELS = {State.OVER: "Used up", State.WARNING: "Near limit", State.INCOMPLETE: "Partly unknown", State.OK: "OK"}
TONES = {State.OVER: "bad", State.WARNING: "warn", State.INCOMPLETE: "unsure", State.OK: "good"}

register.filter("budget_limit", wording.limit)
register.filter("budget_state", lambda state: LABELS.get(state, "Hidden"))
register.filter("budget_tone", lambda state: TONES.get(state, ""))
register.filter("budget_covers", wording.covers)


@register.filter
def in_meter_of(value: Decimal, budget: Budget) -> str:
    return wording.amount(budget, value)


@register.inclusion_tag("budgets/needs_action.html", takes_context=True)
def budgets_needing_action(context: Context) -> dict[str, Any]:
    """Budgets that are not fine, today's runaways, and alerts that did not get through. Nothing if there are none."""
    user, viewer, now = signed_in(context["request"]), viewer_of(context["request"]), timezone.now()
    rows = [
        row for row in budget_rows(user, viewer, now) if row.status.state not in (State.OK, None) or row.runs_out_on
    ]
    alerts = visible_alerts(viewer)
    runaways = alerts.filter(kind=AlertKind.RUNAWAY, created_at__gte=now - timedelta(days=1))[:SHOWN]
    return {
        "rows": rows[:SHOWN],
        "more": len(rows[SHOWN:]),
        "runaways": [(alert, _amount(alert)) for alert in runaways],
        "unsent": user.is_admin and alerts.filter(deliveries__in=undelivered(now)).distinct().count(),
    }


def _amount(runaway: Alert) -> str:
    dollars = ((column, Decimal(runaway.facts[column])) for column in ("measured", "estimated"))
    parts = [usd(amount, column) for column, amount in dollars if amount]
    return " + ".join(parts) or f"{tokens(runaway.facts['tokens'])} tokens"
