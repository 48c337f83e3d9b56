"""Who may come in through the identity provider, and with which role."""

import hashlib
from collections.abc import Mapping
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts import addresses, people
from spendweb.accounts.models import Role, User

PROVIDER_ID = "sso"


@transaction.atomic
def admit(claims: Mapping[str, Any]) -> User:
    """The person that the provider vouches for, created if new. A refusal is a ValidationError for them to read."""
    email = _allowed_address(claims)
    role = _role_of(claims)
    # The subject outlasts a change of address, and is unique only within its issuer. No other claim is kept.
    subject = hashlib.sha256(f"{settings.OIDC_ISSUER} {claims['sub']}".encode()).hexdigest()
    known = SocialAccount.objects.filter(provider=PROVIDER_ID, uid=subject).first()
    name = "".join(filter(str.isprintable, str(claims.get("name") or "")))[:200]
    user: User = known.user if known else people.find_or_create(email, name=name, role=role or Role.MEMBER)
    if user.is_bot or not user.is_active:
        raise ValidationError("This account is deactivated or belongs to a bot.")
    if not known:
        SocialAccount.objects.create(user=user, provider=PROVIDER_ID, uid=subject)
    elif addresses.owner_of(email) is None:
        addresses.add_address(user, email, actor=None)
    people.update(user, actor=None, name=user.name or name, role=None if _is_way_back_in(user) else role)
    return user


def _allowed_address(claims: Mapping[str, Any]) -> str:
    if not isinstance(claims.get("email"), str):
        raise ValidationError("The identity provider did not send your mail address.")
    if claims.get("email_verified") not in (True, "true"):  # Amazon Cognito sends it as text.
        raise ValidationError("The identity provider has not verified your mail address.")
    email = addresses.clean(claims["email"])
    if (domain := email.rpartition("@")[2]) not in settings.OIDC_DOMAINS:
        raise ValidationError(f"Addresses at {domain} cannot sign in here.")
    return email


def _role_of(claims: Mapping[str, Any]) -> str | None:
    """The highest role that a group gives. None where no groups decide roles, which admins then set by hand."""
    claimed = claims.get(settings.OIDC_GROUPS_CLAIM) or []
    groups = {str(group) for group in (claimed if isinstance(claimed, list | dict) else [claimed])}
    roles = [role for role in Role.values if groups & set(settings.OIDC_GROUPS.get(role, ()))]
    if settings.OIDC_GROUPS["member"] and not roles:
        raise ValidationError("You are in none of the groups that may sign in here.")
    if not (settings.OIDC_GROUPS["admin"] or settings.OIDC_GROUPS["lead"]):
        return None
    return roles[-1] if roles else Role.MEMBER


def _is_way_back_in(user: User) -> bool:
    """A mistake in the groups must not demote the last admin, or the last one who has a password."""
    others = people.admins().exclude(pk=user.pk)
    if user.has_usable_password():
        others = others.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return user.is_admin and not others.exists()
