"""Adding, changing, testing and removing channels."""

import uuid
from datetime import datetime

from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast

from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.budgets.channels import transports, webhook
from spendweb.budgets.channels.message import Message
from spendweb.budgets.models import CHANNEL_SECRETS, Channel, ChannelKind, DeliveryState

AREA = "channels"


def _audited(channel: Channel) -> dict[str, object]:
    return {
        "name": channel.name,
        "kind": channel.kind,
        "goes_to": channel.label,
        "alerts": channel.alert_kinds,
        "about_people": channel.about_people,
    }


@transaction.atomic
def save_channel(channel: Channel, actor: User | None, now: datetime) -> Channel:
    """Store a new or changed channel. Secrets that are still deferred stay as they are, and are not decrypted.

    A webhook whose signing secret is empty gets a new one.
    """
    old = Channel.objects.defer(*CHANNEL_SECRETS).filter(pk=channel.pk).first()
    given, notes = set(CHANNEL_SECRETS) - channel.get_deferred_fields(), {}
    if "destination" in given:
        channel.label = transports.describe(channel.kind, channel.destination)
        if old and (channel.kind != ChannelKind.MAIL or channel.label != old.label):
            notes["address"] = "replaced"
            old.deliveries.filter(state=DeliveryState.WAITING).update(due_at=now)
    if "signing_secret" in given and channel.kind == ChannelKind.WEBHOOK and not channel.signing_secret:
        channel.signing_secret = webhook.new_secret()
        notes |= {"signing": "renewed"} if old else {}
    channel.save()
    before = _audited(old) if old else None
    record(actor, AREA, "change" if old else "add", channel.name, before=before, after=_audited(channel) | notes)
    return channel


def stored_secret(channel: Channel) -> str:
    """The signing secret's ciphertext, which tells a stale page that the secret was replaced."""
    return Channel.objects.values_list(Cast("signing_secret", TextField()), flat=True).get(pk=channel.pk)


@transaction.atomic
def delete_channel(channel: Channel, actor: User) -> None:
    record(actor, AREA, "delete", channel.name, before=_audited(channel))
    channel.delete()


def send_test(channel: Channel, now: datetime) -> None:
    """It skips the outbox, so that whoever pressed the button sees the result. Raises NotSent."""
    body = f"Alerts for the channel {channel.name} will arrive here."
    message = Message(str(uuid.uuid4()), "test", now.isoformat(), "Test from Spendweb", body, "/alerts")
    transports.send(message, channel, now, reached=[])
