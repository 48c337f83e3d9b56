"""The device authorization grant of RFC 8628: a person signs a device in by approving its code in a browser."""

import secrets
from datetime import datetime, timedelta

from django.core.cache import cache
from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts import tokens
from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.devices import codes
from spendweb.devices.models import Device, DeviceAuthorization

LIFETIME = timedelta(minutes=15)
POLL_INTERVAL = timedelta(seconds=2)
MAX_OPEN_FOR_AN_ADDRESS = 300  # A whole office can share one address.
MAX_WRONG_CODES = 10  # For one person, within LIFETIME of the last one.


class GrantError(Exception):
    """Its arguments are an OAuth error code and a description."""


def start(name: str, address: str, now: datetime) -> tuple[DeviceAuthorization, str]:
    """The authorization and its device code."""
    if DeviceAuthorization.objects.filter(address=address, expires_at__gt=now).count() >= MAX_OPEN_FOR_AN_ADDRESS:
        raise GrantError("slow_down", "Too many sign-ins were started from this address. Try again in 15 minutes.")
    device_code = secrets.token_urlsafe(32)
    authorization = DeviceAuthorization.objects.create(
        digest=tokens.digest_of(device_code),
        user_code=codes.from_bytes(secrets.token_bytes(16)),
        name=name,
        address=address,
        expires_at=now + LIFETIME,
    )
    return authorization, device_code


def find(typed_code: str, user: User, now: datetime) -> DeviceAuthorization:
    """The authorization that waits for an answer under this code."""
    counter = f"device-codes:{user.pk}"
    if (wrong := cache.get(counter, 0)) >= MAX_WRONG_CODES:
        raise ValidationError("You have entered too many wrong codes. Try again in 15 minutes.")
    waiting = DeviceAuthorization.objects.filter(expires_at__gt=now, approved_by=None, is_denied=False)
    if authorization := waiting.filter(user_code=codes.clean(typed_code)).first():
        return authorization
    cache.set(counter, wrong + 1, LIFETIME.total_seconds())
    raise ValidationError("This code is wrong, used or expired. Run `spendweb-push login` again for a new one.")


@transaction.atomic
def answer(authorization: DeviceAuthorization, user: User, *, approved: bool) -> None:
    authorization.approved_by, authorization.is_denied = user if approved else None, not approved
    authorization.save(update_fields=["approved_by", "is_denied"])
    record(user, "tokens", "approve device" if approved else "deny device", user, after={"name": authorization.name})


def collect(device_code: str, now: datetime) -> str:
    """The access token, once. Raises GrantError until the person has approved."""
    with transaction.atomic():
        found = DeviceAuthorization.objects.select_for_update().filter(digest=tokens.digest_of(device_code)).first()
        if found is None:
            raise GrantError("invalid_grant", "This device code is unknown or was already used.")
        if found.expires_at <= now:
            raise GrantError("expired_token", "The code has expired.")
        if found.is_denied or (found.approved_by and not found.approved_by.is_active):
            raise GrantError("access_denied", "The sign-in was denied in the browser.")
        if user := found.approved_by:
            token, secret = tokens.issue(user, now=now, actor=user, name=found.name)
            Device.objects.create(token=token, name=found.name)
            found.delete()
            return secret
        # Half the interval, as the network can bring two punctual polls closer together.
        too_soon = found.polled_at is not None and now - found.polled_at < POLL_INTERVAL / 2
        found.polled_at = now
        found.save(update_fields=["polled_at"])
    raise GrantError("slow_down" if too_soon else "authorization_pending", "Nobody has approved this code yet.")


def delete_expired(now: datetime) -> None:
    DeviceAuthorization.objects.filter(expires_at__lt=now).delete()
