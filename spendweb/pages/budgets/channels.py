"""The admin's pages for where alerts go, and for what counts as a runaway."""

from typing import Any

from django.conf import settings
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters

from spendweb.budgets.alerts.delivery import undelivered
from spendweb.budgets.models import CHANNEL_SECRETS, Channel, ChannelKind, RunawayRule
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.budgets.channel_forms import DeleteChannel, RenewSecret, SaveChannel, SaveRunawayRule, SendTest
from spendweb.pages.ui.changes import change_button, change_page, saves_changes


@admin_required
@saves_changes
def channel_list(request: HttpRequest) -> HttpResponse:
    unsent = Count("deliveries", filter=Q(deliveries__in=undelivered(timezone.now())))
    channels = Channel.objects.defer(*CHANNEL_SECRETS).annotate(unsent=unsent).order_by("name")
    context = {"channels": channels, "mail_enabled": settings.MAIL_ENABLED}
    return change_page(request, "budgets/channels.html", context, RunawayRule.current(), save=SaveRunawayRule)


@admin_required
@sensitive_post_parameters("address")
@saves_changes
def channel_new(request: HttpRequest, kind: str) -> HttpResponse:
    if kind not in ChannelKind.values:
        raise Http404
    channel = Channel(kind=kind)
    return change_page(request, "budgets/channel_edit.html", {"channel": channel}, channel, save=SaveChannel)


@admin_required
@sensitive_post_parameters("address")
@saves_changes
def channel_edit(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel.objects.defer(*CHANNEL_SECRETS), pk=pk)
    changes: dict[str, Any] = {"save": SaveChannel, "delete": DeleteChannel}
    if channel.kind == ChannelKind.WEBHOOK:
        changes["renew"] = RenewSecret
    return change_page(request, "budgets/channel_edit.html", {"channel": channel}, channel, **changes)


@admin_required
@saves_changes
def channel_test(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel.objects.defer(*CHANNEL_SECRETS), pk=pk)
    return change_button(request, SendTest, channel, back="channels")
