"""Chooses a channel's transport. Apprise is imported on use, because its plugins would slow every process's start."""

import logging
from datetime import datetime

from spendweb.budgets.channels import mail, webhook
from spendweb.budgets.channels.message import Message, NotSent
from spendweb.budgets.models import Channel, ChannelKind
from spendweb.encryption import UnreadableSecret

logger = logging.getLogger(__name__)


def describe(kind: str, destination: str) -> str:
    """The part of a destination that may be shown. Raises ValidationError if it cannot be used."""
    if kind == ChannelKind.APPRISE:
        from spendweb.budgets.channels import chat

        return chat.describe(destination)
    return mail.describe(destination) if kind == ChannelKind.MAIL else webhook.describe(destination)


def send(message: Message, channel: Channel, now: datetime, reached: list[str]) -> None:
    """Raises NotSent and nothing else, so that one bad channel cannot hold up the others."""
    try:
        if channel.kind == ChannelKind.MAIL:
            mail.send(message, channel.destination, reached)
        elif channel.kind == ChannelKind.WEBHOOK:
            webhook.send(message, channel.destination, channel.signing_secret, now)
        else:
            from spendweb.budgets.channels import chat

            chat.send(message, channel.destination)
    except NotSent:
        raise
    except UnreadableSecret as error:
        raise NotSent(str(error)) from None
    except Exception as error:
        # Only its type is logged: its text may hold the destination.
        logger.error("Channel %s failed with %s", channel.pk, type(error).__name__)
        raise NotSent(f"Sending failed ({type(error).__name__}).") from None
