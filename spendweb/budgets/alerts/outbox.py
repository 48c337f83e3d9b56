"""Stores an alert with one delivery for each receiver. Nothing is sent before this has committed."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.conf import settings

from spendweb.accounts.models import User
from spendweb.budgets.alerts.audience import WITHOUT_FIGURES, channel_may_have
from spendweb.budgets.channels.mail import NO_SERVER
from spendweb.budgets.models import CHANNEL_SECRETS, Alert, BudgetOverride, Channel, Delivery, DeliveryState
from spendweb.visibility import Viewer

KEPT = timedelta(days=400)


def store(alert: Alert, lead: Viewer, now: datetime, group: Iterable[int] = ()) -> None:
    """`group` are the people behind a small group's figure, who are told in place of the channels."""
    alert.created_at = now
    is_private = alert.is_small_group and not lead.sees_people
    if is_private:  # Those told may be members, who must not get the figure if people are shown later.
        alert.body, alert.facts = WITHOUT_FIGURES, {}
    alert.save(force_insert=True)
    chosen = list(alert.budget.channels.defer(*CHANNEL_SECRETS)) if alert.budget else []
    deliveries = [
        Delivery(alert=alert, channel=channel, due_at=now)
        for channel in chosen or Channel.objects.filter(alert_kinds__contains=[alert.kind]).defer(*CHANNEL_SECRETS)
        if channel_may_have(channel, alert, lead)
    ]
    told = [alert.user_id] if alert.user_id else group if is_private else []
    state, problem = (DeliveryState.WAITING, "") if settings.MAIL_ENABLED else (DeliveryState.SKIPPED, NO_SERVER)
    deliveries += [
        Delivery(alert=alert, user=person, due_at=now, state=state, problem=problem)
        for person in User.objects.filter(pk__in=told, is_active=True, is_erased=False, is_bot=False)
    ]
    Delivery.objects.bulk_create(deliveries)


def forget_old(now: datetime) -> None:
    Alert.objects.filter(created_at__lt=now - KEPT).delete()
    BudgetOverride.objects.filter(until__lt=now).delete()
