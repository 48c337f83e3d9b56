"""Encrypts the secrets that the database holds, so that a dump of it does not give them away."""

from base64 import urlsafe_b64encode
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import models, transaction
from django.utils.crypto import salted_hmac


class UnreadableSecret(Exception):
    def __init__(self) -> None:
        super().__init__(
            "A stored secret was encrypted with a key that this server does not have. "
            "Add the earlier key to SPENDWEB_ENCRYPTION_KEYS."
        )


@cache
def _cipher(*keys: str) -> MultiFernet:
    derived = (salted_hmac("spendweb.encryption", "", secret=key, algorithm="sha256").digest() for key in keys)
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])


def encrypt(text: str) -> str:
    """Empty text stays empty, so that a query can ask whether a secret is set."""
    return text and _cipher(*settings.ENCRYPTION_KEYS).encrypt(text.encode()).decode()


def decrypt(stored: str) -> str:
    try:
        return stored and _cipher(*settings.ENCRYPTION_KEYS).decrypt(stored).decode()
    except InvalidToken:
        raise UnreadableSecret from None


class EncryptedTextField(models.TextField):
    """Plain text in Python and encrypted in Postgres. It cannot be searched, as each save gives another ciphertext."""

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return value and decrypt(value)

    def get_prep_value(self, value: Any) -> str | None:
        text = super().get_prep_value(value)
        return text and encrypt(text)


# For secrets in another package's table. Each reads them all, encrypts them again if asked, and gives their number.
OTHER_STORES: list[Callable[[bool], int]] = []


def check_keys() -> None:
    """Raises UnreadableSecret unless every stored secret can be decrypted."""
    _read_all(encrypt_again=False)


@transaction.atomic
def rotate() -> int:
    """Encrypts every stored secret with the first key, and gives their number."""
    return _read_all(encrypt_again=True)


def _read_all(*, encrypt_again: bool) -> int:
    count = sum(store(encrypt_again) for store in OTHER_STORES)
    for model, name in _encrypted_fields():
        rows = model._base_manager.select_for_update() if encrypt_again else model._base_manager.all()
        for pk, secret in rows.values_list("pk", name):
            count += bool(secret)
            if secret and encrypt_again:
                rows.filter(pk=pk).update(**{name: secret})
    return count


def _encrypted_fields() -> Iterator[tuple[type[models.Model], str]]:
    for model in apps.get_models():
        yield from ((model, field.name) for field in model._meta.fields if isinstance(field, EncryptedTextField))
