"""Sends what the outbox holds, and marks it sent only afterwards.

A delivery's row stays locked while it is sent. So no other worker takes it, and if this one dies it is free again.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from spendweb.budgets.alerts.audience import channel_may_have, message_of
from spendweb.budgets.channels import transports
from spendweb.budgets.channels.message import NotSent
from spendweb.budgets.models import CHANNEL_SECRETS, Channel, ChannelKind, Delivery, DeliveryState
from spendweb.visibility import Viewer

FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(hours=1)
MOST_ATTEMPTS = 80  # About three days.
TURN = timedelta(seconds=5)  # After this the worker goes back to other tasks.
CHAT_MESSAGES_A_TURN = 3  # Slack allows about one message a second, and Teams at most four in any second.
FAILURES_SHOWN_FOR = timedelta(days=31)


def deliver_due(clock: Callable[[], datetime]) -> None:
    """Send for one turn. The next sweep takes what is left."""
    started = clock()
    resting: set[int | None] = set()  # Channels that failed, or had their share, in this turn. None is mail to people.
    sent: Counter[int | None] = Counter()
    while clock() - started < TURN:
        with transaction.atomic():
            due = Delivery.objects.filter(state=DeliveryState.WAITING, due_at__lte=clock())
            for channel_id in resting:
                due = due.filter(~Q(channel=channel_id))
            # First attempts go first, so a dead channel's backlog cannot delay a fresh alert.
            due = due.order_by("attempts", "due_at", "pk").select_related("alert__user", "channel", "user")
            due = due.defer(*(f"channel__{name}" for name in CHANNEL_SECRETS))
            delivery = due.select_for_update(skip_locked=True, of=["self"]).first()
            if delivery is None:
                return
            _attempt(delivery, clock())
            delivery.save()
        sent[delivery.channel_id] += bool(delivery.channel and delivery.channel.kind == ChannelKind.APPRISE)
        if delivery.state == DeliveryState.WAITING or sent[delivery.channel_id] >= CHAT_MESSAGES_A_TURN:
            resting.add(delivery.channel_id)


def _attempt(delivery: Delivery, now: datetime) -> None:
    viewer = Viewer.of(delivery.user) if delivery.user else Viewer.lead()
    channel = delivery.channel
    if channel and not channel_may_have(channel, delivery.alert, viewer):
        delivery.state, delivery.problem = DeliveryState.SKIPPED, "This channel no longer gets alerts about people."
        return
    if channel is None:
        assert delivery.user is not None
        channel = Channel(kind=ChannelKind.MAIL, destination=delivery.user.email)
    delivery.attempts += 1
    try:
        transports.send(message_of(delivery.alert, viewer), channel, now, delivery.reached)
    except NotSent as error:
        delivery.problem = str(error)
        delivery.due_at = now + min(FIRST_WAIT * 2 ** min(delivery.attempts - 1, 20), LONGEST_WAIT)
        if delivery.attempts >= MOST_ATTEMPTS:
            delivery.state = DeliveryState.FAILED
    else:
        delivery.state, delivery.sent_at, delivery.problem = DeliveryState.SENT, now, ""


def try_again(delivery: Delivery, now: datetime) -> None:
    unsent = Delivery.objects.filter(pk=delivery.pk, state__in=[DeliveryState.WAITING, DeliveryState.FAILED])
    unsent.update(state=DeliveryState.WAITING, attempts=0, due_at=now)


def undelivered(now: datetime) -> QuerySet[Delivery]:
    """Those whose last attempt failed, whether or not they will be tried again."""
    unsent = Delivery.objects.filter(state__in=[DeliveryState.WAITING, DeliveryState.FAILED]).exclude(problem="")
    return unsent.filter(alert__created_at__gte=now - FAILURES_SHOWN_FOR)


@dataclass(frozen=True)
class DeliveryHealth:
    undelivered: int  # Alerts that at least one receiver has refused or not got, in the last 31 days.
    channels: list[str]  # The names of those receivers.


def delivery_health(now: datetime) -> DeliveryHealth:
    failing = undelivered(now).order_by()
    names = failing.values_list("channel__name", flat=True).distinct()
    return DeliveryHealth(
        failing.values("alert").distinct().count(), sorted(name or "Email to people" for name in names)
    )
