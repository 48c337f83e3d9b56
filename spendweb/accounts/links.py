"""One-time links: the first admin's, invitations, and password resets where there is no mail."""

import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts import people
from spendweb.accounts.models import Role, SignInLink, User
from spendweb.accounts.tokens import digest_of
from spendweb.audit.log import record

LIFETIME = timedelta(days=7)
EXPIRED = "This link has been used or has expired. Ask an admin for a new one."


def setup_link(now: datetime) -> str | None:
    """A link that creates the first admin, unless there is one."""
    return None if people.admins().exists() else f"{settings.PUBLIC_URL}/setup/{_new_secret(None, now)}"


@transaction.atomic
def password_link(user: User, *, now: datetime, actor: User | None) -> str:
    """A link at which the person chooses a password. It replaces their earlier links."""
    if user.is_bot or not user.is_active:
        raise ValidationError(f"{user} is {'a bot' if user.is_bot else 'deactivated'} and cannot sign in.")
    cancel(user)
    record(actor, "people", "create sign-in link", user)
    return f"{settings.PUBLIC_URL}/join/{_new_secret(user, now)}"


def cancel(user: User) -> None:
    SignInLink.objects.filter(user=user).delete()


def invited_by(secret: str, now: datetime) -> User | None:
    link = SignInLink.objects.filter(digest=digest_of(secret), expires_at__gt=now, user__is_bot=False).first()
    return link.user if link else None


def opens_setup(secret: str, now: datetime) -> bool:
    links = SignInLink.objects.filter(digest=digest_of(secret), expires_at__gt=now, user=None)
    return links.exists() and not people.admins().exists()


@transaction.atomic
def accept(secret: str, *, name: str, password: str, now: datetime) -> User:
    user = invited_by(secret, now)
    if user is None or not SignInLink.objects.filter(user=user).delete()[0]:
        raise ValidationError(EXPIRED)
    people.update(user, actor=user, name=name)
    _set_password(user, password)
    return user


@transaction.atomic
def create_first_admin(secret: str, *, email: str, name: str, password: str, now: datetime) -> User:
    # Of two requests at once, only one finds a link to delete.
    if not opens_setup(secret, now) or not SignInLink.objects.filter(user=None).delete()[0]:
        raise ValidationError(EXPIRED)
    user = people.find_or_create(email, name=name, role=Role.ADMIN)
    people.update(user, actor=user, name=name, role=Role.ADMIN, is_bot=False)
    if not user.is_active:
        people.reactivate(user, actor=user)
    _set_password(user, password)
    return user


def delete_expired(now: datetime) -> None:
    SignInLink.objects.filter(expires_at__lte=now).delete()


def _set_password(user: User, password: str) -> None:
    user.set_password(password)
    user.save(update_fields=["password"])
    record(user, "people", "set password by link", user)


def _new_secret(user: User | None, now: datetime) -> str:
    secret = secrets.token_hex(32)
    SignInLink.objects.create(user=user, digest=digest_of(secret), expires_at=now + LIFETIME)
    return secret
