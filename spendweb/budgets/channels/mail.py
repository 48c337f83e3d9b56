"""Plain-text mail through the installation's mail server."""

import re
import smtplib
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.validators import validate_email

from spendweb.budgets.channels.message import Message, NotSent

NO_SERVER = "No mail server is set up."


def _addresses(destination: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", destination)))


def describe(destination: str) -> str:
    addresses = _addresses(destination)
    if not addresses:
        raise ValidationError("Enter at least one email address.")
    for number, address in enumerate(addresses, 1):
        try:
            validate_email(address)
        except ValidationError:
            raise ValidationError(f"Entry {number} is not an email address. Leave out people's names.") from None
    return ", ".join(addresses)


def send(message: Message, destination: str, reached: list[str]) -> None:
    """Send to the addresses that are not yet in `reached`, and add those that the server accepts.

    Each gets a mail of its own, because Django reports success as soon as the server accepts one address of several.
    """
    if not settings.MAIL_ENABLED:
        raise NotSent(NO_SERVER)
    addresses, refused = _addresses(destination), []
    headers = {
        "To": ", ".join(addresses),
        "Message-ID": f"<{message.id}@{urlsplit(settings.PUBLIC_URL).hostname}>",
        "Auto-Submitted": "auto-generated",
    }
    subject, body = f"[Spendweb] {message.title}", f"{message.body}\n\n{message.url}\n"
    try:
        with get_connection() as server:
            for address in [address for address in addresses if address not in reached]:
                try:
                    EmailMessage(subject, body, to=[address], headers=headers, connection=server).send()
                    reached.append(address)
                except smtplib.SMTPRecipientsRefused:
                    refused.append(address)
    except smtplib.SMTPResponseException as error:
        raise NotSent(f"The mail server answered {error.smtp_code}. Check the mail settings.") from None
    except OSError as error:
        raise NotSent(f"The mail server could not be reached ({type(error).__name__}).") from None
    if refused:
        raise NotSent(f"The mail server refused {', '.join(refused)}. Check the spelling.")
