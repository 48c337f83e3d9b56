"""A person's email addresses. Any of them, in any letter case, names the person."""

import re
from collections.abc import Collection
from datetime import datetime

from allauth.account.models import EmailAddress
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q
from django.utils.crypto import salted_hmac

from spendweb.accounts.models import ErasedAddress, User
from spendweb.audit.log import record

MAX_LENGTH = 254
_RESERVED = re.compile(r"(erased|former-\d+)@spendweb\.invalid")  # The accounts of erased and merged people.


def clean(email: str) -> str:
    email = email.strip().lower()
    if len(email) > MAX_LENGTH or _RESERVED.fullmatch(email) or not email.isprintable():
        raise ValidationError("Enter a valid email address.")
    validate_email(email)
    return email


def owner_of(email: str) -> User | None:
    email = clean(email)
    holders = EmailAddress.objects.filter(email=email).values("user_id")
    return User.objects.filter(Q(email=email) | Q(pk__in=holders)).first()


def addresses_of(user: User) -> list[str]:
    """The main address, then the others."""
    others = EmailAddress.objects.filter(user=user).exclude(email=user.email).order_by("email")
    return [user.email, *others.values_list("email", flat=True)]


def keyed_digest(email: str) -> str:
    return salted_hmac("spendweb.accounts.erased", email, algorithm="sha256").hexdigest()


def owners_of(emails: Collection[str]) -> dict[str, User]:
    """`owner_of` for many clean addresses. A person with several of them is one object."""
    ids = dict(EmailAddress.objects.filter(email__in=emails).values_list("email", "user"))
    ids |= dict(User.objects.filter(email__in=emails).values_list("email", "pk"))
    users = User.objects.in_bulk(ids.values())
    return {email: users[pk] for email, pk in ids.items()}


def erased_among(emails: Collection[str]) -> set[str]:
    by_digest = {keyed_digest(email): email for email in emails}
    return {by_digest[row.digest] for row in ErasedAddress.objects.filter(digest__in=by_digest)}


def erased_at(email: str) -> datetime | None:
    return ErasedAddress.objects.filter(digest=keyed_digest(email)).values_list("erased_at", flat=True).first()


@transaction.atomic
def add_address(user: User, email: str, *, actor: User | None) -> None:
    """The admin vouches for the address, so it is not confirmed by mail."""
    email = clean(email)
    if owner := owner_of(email):
        advice = "" if owner == user else " Merge the two if they are one person."
        raise ValidationError(f"{email} already belongs to {owner.display_name}.{advice}")
    EmailAddress.objects.create(user=user, email=email, verified=True)
    if erased := erased_at(email):
        user.usage_ignored_until = max(erased, user.usage_ignored_until or erased)
        user.save(update_fields=["usage_ignored_until"])
    record(actor, "people", "add address", user, after={"address": email})


@transaction.atomic
def remove_address(user: User, email: str, *, actor: User | None) -> None:
    if email == user.email:
        raise ValidationError("The main address cannot be removed. Make another one the main address first.")
    if EmailAddress.objects.filter(user=user, email=email).delete()[0]:
        record(actor, "people", "remove address", user, before={"address": email})


@transaction.atomic
def make_main(user: User, email: str, *, actor: User | None) -> None:
    if email not in addresses_of(user):
        raise ValidationError("Add the address first.")
    former, user.email = user.email, email
    EmailAddress.objects.update_or_create(user=user, email=former, defaults={"primary": False, "verified": True})
    EmailAddress.objects.filter(user=user, email=email).update(primary=True)
    user.save(update_fields=["email"])
    record(actor, "people", "change main address", user, {"address": former}, {"address": email})
