"""The list of alerts, with what became of each."""

from dataclasses import dataclass
from datetime import datetime

from django.core.paginator import Paginator
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from spendweb.budgets.alerts.audience import message_of, visible_alerts
from spendweb.budgets.alerts.delivery import try_again
from spendweb.budgets.models import CHANNEL_SECRETS, Alert, AlertKind, Delivery, DeliveryState
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_button, saves_changes
from spendweb.pages.ui.viewer import viewer_of
from spendweb.visibility import Viewer

PAGE_SIZE = 30


@dataclass(frozen=True)
class AlertRow:
    alert: Alert
    body: str
    has_time: bool
    deliveries: list[Delivery]


def alert_rows(alerts: QuerySet[Alert], viewer: Viewer) -> list[AlertRow]:
    def may_know(delivery: Delivery) -> bool:
        return viewer.may_see(delivery.user) if delivery.user else viewer.reads_everything

    deliveries = Delivery.objects.select_related("channel", "user").defer(*(f"channel__{n}" for n in CHANNEL_SECRETS))
    return [
        AlertRow(
            alert,
            message_of(alert, viewer).body,
            isinstance(viewer.moment(alert.created_at, alert.user), datetime),
            [delivery for delivery in alert.deliveries.all() if may_know(delivery)],
        )
        for alert in alerts.prefetch_related(Prefetch("deliveries", deliveries))
    ]


@require_safe
def alert_list(request: HttpRequest) -> HttpResponse:
    viewer = viewer_of(request)
    alerts, shown = visible_alerts(viewer), request.GET.get("show", "")
    if shown in AlertKind.values:
        alerts = alerts.filter(kind=shown)
    elif shown == "unsent":
        alerts = alerts.filter(deliveries__state__in=[DeliveryState.WAITING, DeliveryState.FAILED]).distinct()
    page = Paginator(alerts.values_list("pk", flat=True), PAGE_SIZE).get_page(request.GET.get("page"))
    rows = alert_rows(alerts.filter(pk__in=list(page)), viewer)
    choices = [("", "All alerts"), *AlertKind.choices, ("unsent", "Not yet delivered")]
    return render(request, "budgets/alerts.html", {"page": page, "alerts": rows, "shown": shown, "choices": choices})


class RetryDelivery(Change):
    button = "Retry an alert"

    def apply(self) -> str:
        try_again(self.subject, timezone.now())
        return "It will be tried again in a few seconds."


@admin_required
@saves_changes
def delivery_retry(request: HttpRequest, pk: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=pk, alert__in=visible_alerts(viewer_of(request)))
    return change_button(request, RetryDelivery, delivery, back="alerts")
