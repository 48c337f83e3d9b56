"""A JSON POST, signed as the Standard Webhooks specification describes, so that its libraries can verify it."""

import base64
import hmac
import json
import logging
import secrets
from datetime import datetime

import httpx
from django.core.exceptions import ValidationError

from spendweb.budgets.channels.message import TIMEOUT_SECONDS, Message, NotSent, refusal

logging.getLogger("httpx").setLevel(logging.WARNING)  # Below this it logs each URL.
SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def describe(destination: str) -> str:
    try:
        url = httpx.URL(destination)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16 and " " not in destination:
            # Some services put the secret in the first part of the host's name.
            return (
                url.host if url.host.count(".") < 2 or url.host[-1].isdigit() else "…" + url.host[url.host.index(".") :]
            )
    except (httpx.InvalidURL, ValueError):
        pass
    raise ValidationError("Enter one URL that begins with https:// or http://.")


def send(message: Message, destination: str, secret: str, now: datetime) -> None:
    data = {"id": message.id, "title": message.title, "body": message.body, "url": message.url} | message.facts
    payload = json.dumps({"type": message.kind, "timestamp": message.at, "data": data})
    sent_at = str(int(now.timestamp()))
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{message.id}.{sent_at}.{payload}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "user-agent": "Spendweb",
        "webhook-id": message.id,
        "webhook-timestamp": sent_at,
        "webhook-signature": "v1," + base64.b64encode(signature).decode(),
    }
    try:
        # Streamed so that the reply's body, of any size, is never read.
        with httpx.stream(
            "POST", destination, content=payload, headers=headers, timeout=TIMEOUT_SECONDS, follow_redirects=False
        ) as reply:
            if not reply.is_success:
                raise refusal(reply.status_code)
    except httpx.HTTPError as error:
        raise NotSent(f"The server could not be reached ({type(error).__name__}).") from None
