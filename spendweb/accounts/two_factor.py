"""Adds to allauth's two-factor authentication: encrypted secrets, audit entries and removal by an admin."""

from typing import Any

from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from django.db import transaction

from spendweb import encryption
from spendweb.accounts.models import User
from spendweb.audit.log import record

SECRET_KEYS = ("secret", "seed")  # In `Authenticator.data`: of an authenticator app, and of the recovery codes.


class EncryptingAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return encryption.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return encryption.decrypt(encrypted_text)


def is_on(user: User) -> bool:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists()


@transaction.atomic
def remove(user: User, *, actor: User | None) -> None:
    if Authenticator.objects.filter(user=user).delete()[0]:
        record(actor, "people", "turn off two-factor authentication", user)


def read_secrets(encrypt_again: bool) -> int:
    """For `encryption.OTHER_STORES`."""
    rows = Authenticator.objects.select_for_update() if encrypt_again else Authenticator.objects.all()
    for row in rows:
        secrets = {key: encryption.decrypt(row.data[key]) for key in SECRET_KEYS if key in row.data}
        if encrypt_again:
            row.data |= {key: encryption.encrypt(secret) for key, secret in secrets.items()}
            row.save(update_fields=["data"])
    return len(rows)


def audit_added(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        record(user, "people", "turn on two-factor authentication", user)


def audit_removed(user: User, authenticator: Authenticator, **_: Any) -> None:
    if authenticator.type == Authenticator.Type.TOTP:
        record(user, "people", "turn off two-factor authentication", user)


def audit_reset(user: User, **_: Any) -> None:
    record(user, "people", "replace recovery codes", user)
