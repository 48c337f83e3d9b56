"""Who gets an alert. The visibility policy is asked when it is shown or sent, as settings may have changed by then."""

from django.db.models import Q, QuerySet

from spendweb.budgets.channels.message import Message
from spendweb.budgets.models import Alert, AlertKind, Channel, Delivery
from spendweb.visibility import Viewer

WITHOUT_FIGURES = "People are hidden here, so this alert has no figures. The budget’s page shows what you may see."


def channel_may_have(channel: Channel, alert: Alert, lead: Viewer) -> bool:
    if alert.user:
        return lead.may_see(alert.user) and (channel.about_people or alert.user.is_bot)
    return lead.sees_people or not alert.is_small_group


def visible_alerts(viewer: Viewer) -> QuerySet[Alert]:
    alerts = Alert.objects.select_related("user")
    if viewer.sees_people:
        return alerts
    seen = viewer.owners() | Q(pk__in=Delivery.objects.filter(user=viewer.user_id).values("alert"))
    return alerts.filter(seen | Q(user=None, is_small_group=False) if viewer.reads_everything else seen)


def message_of(alert: Alert, viewer: Viewer) -> Message:
    """The alert as it reads for a viewer who may have it."""
    body, facts = alert.body, alert.facts
    if alert.kind in (AlertKind.THRESHOLD, AlertKind.FORECAST) and not (alert.user or viewer.sees_people):
        body, facts = WITHOUT_FIGURES, {name: facts[name] for name in ("budget", "budget_id") if name in facts}
    at = viewer.moment(alert.created_at, alert.user)
    return Message(str(alert.pk), alert.kind, at.isoformat(), alert.title, body, alert.path, facts)
