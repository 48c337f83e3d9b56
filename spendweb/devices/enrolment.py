"""Enrolment keys, and the send-only devices that they admit."""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.core.exceptions import PermissionDenied, ValidationError
from django.core.validators import DomainNameValidator
from django.db import transaction
from django.utils.crypto import constant_time_compare, salted_hmac

from spendweb.accounts import addresses, people, tokens
from spendweb.accounts.models import Token, TokenScope, User
from spendweb.audit.log import record
from spendweb.devices import codes
from spendweb.devices.models import Device, EnrolmentKey

PREFIX = "spwe_"  # Lets secret scanners recognise a leaked key.
MAX_DOMAINS = 50
MAX_DEVICES_AN_HOUR = 2000  # For one key. It limits the harm of a leaked key or of a script in a loop.


class TooManyDevices(Exception):
    pass


@transaction.atomic
def create_key(name: str, domains: Iterable[str], *, actor: User, now: datetime) -> tuple[EnrolmentKey, str]:
    """The key and its secret."""
    secret = PREFIX + secrets.token_hex(32)
    key = EnrolmentKey.objects.create(
        name=name, domains=_clean_domains(domains), digest=tokens.digest_of(secret), hint=secret[-4:], created_at=now
    )
    record(actor, "tokens", "create enrolment key", key, after={"domains": ", ".join(key.domains)})
    return key, secret


@transaction.atomic
def revoke_key(key: EnrolmentKey, *, actor: User, now: datetime) -> None:
    if EnrolmentKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=now):
        record(actor, "tokens", "revoke enrolment key", key)


def find_key(secret: str) -> EnrolmentKey | None:
    return EnrolmentKey.objects.filter(digest=tokens.digest_of(secret), revoked_at=None).first()


@transaction.atomic
def enrol(key: EnrolmentKey, email: str, name: str, now: datetime) -> str:
    """The device's access token. Any holder of the key can claim any address, so the token reads nothing."""
    email = addresses.clean(email)
    if email.rpartition("@")[2] not in key.domains:
        raise PermissionDenied(f"This enrolment key is only for addresses at {', '.join(key.domains)}.")
    if key.devices.filter(token__created_at__gte=now - timedelta(hours=1)).count() >= MAX_DEVICES_AN_HOUR:
        raise TooManyDevices
    owner = addresses.owner_of(email)
    # Device management runs its script again and again, which must not bring back someone who has left.
    if (owner and (owner.is_bot or not owner.is_active)) or (not owner and addresses.erased_at(email)):
        raise PermissionDenied("This address cannot enrol a device. Ask an admin of Spendweb.")
    token, secret = tokens.issue(owner or people.find_or_create(email), now=now, name=name, scope=TokenScope.SEND)
    Device.objects.create(token=token, enrolment_key=key, name=name)
    return secret


def confirmation_code(token: Token) -> str:
    """Only the device is told this, so that nobody confirms a stranger's device that claimed their address."""
    return codes.from_bytes(salted_hmac("spendweb.devices.confirm", token.digest, algorithm="sha256").digest())


def confirm(device: Device, typed_code: str, *, actor: User) -> None:
    if device.token.user != actor:
        raise PermissionDenied("Only its owner can confirm a device.")
    if not constant_time_compare(codes.clean(typed_code), confirmation_code(device.token)):
        raise ValidationError("That is not this device’s code. Run `spendweb-push status` on the device to see it.")
    tokens.allow_reading(device.token, actor=actor)


def _clean_domains(typed: Iterable[str]) -> list[str]:
    domains = sorted({domain.strip().lower().removeprefix("@") for domain in typed} - {""})
    if not 1 <= len(domains) <= MAX_DOMAINS:
        raise ValidationError(f"Give 1 to {MAX_DOMAINS} email domains, such as example.com.")
    for domain in domains:
        message = f"“{domain[:60]}” is not a domain such as example.com."
        DomainNameValidator(message=message)(domain if len(domain) <= 253 else "")
    return domains
