"""Who may sign in through the identity provider, and with which role."""

import hashlib

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts import addresses, directory, group_roles, people
from spendweb.accounts.models import Role, User
from spendweb.accounts.oidc_claims import Claims, proven_email

PROVIDER_ID = "sso"


@transaction.atomic
def admit(claims: Claims) -> User:
    """The person that the provider vouches for, created if new. A refusal is a ValidationError for them to read."""
    email, groups = proven_email(claims), _groups_in(claims)
    # The subject outlasts a change of address, and is unique only within its issuer. No other claim is kept.
    subject = hashlib.sha256(f"{settings.OIDC_ISSUER} {claims['sub']}".encode()).hexdigest()
    known = SocialAccount.objects.filter(provider=PROVIDER_ID, uid=subject).first()
    name = "".join(filter(str.isprintable, str(claims.get("name") or "")))[:200]
    user: User = known.user if known else people.find_or_create(email, name=name)
    if user.is_bot or not user.is_active:
        raise ValidationError("This account is deactivated or belongs to a bot. Ask an admin for help.")
    synced = directory.group_names_of(user)  # The claim may list only some groups, and the directory others.
    if groups is not None or group_roles.role_given_by(synced) == user.role:
        groups = (groups or set()) | synced
    if groups is None:
        _check_without_groups(user, claims, has_signed_in=bool(known))
    elif settings.OIDC_GROUPS[Role.MEMBER] and not group_roles.role_given_by(groups):
        raise ValidationError("You are in none of the groups that may sign in here. Ask an admin for access.")
    else:
        group_roles.apply(user, groups)
    if not known:
        SocialAccount.objects.create(user=user, provider=PROVIDER_ID, uid=subject)
    elif addresses.owner_of(email) is None:
        addresses.add_address(user, email, actor=None)
    people.update(user, actor=None, name=user.name or name)
    return user


def _groups_in(claims: Claims) -> set[str] | None:
    """None where the claim is absent, which does not say that the person has no groups."""
    claimed = claims.get(settings.OIDC_GROUPS_CLAIM)
    if claimed is None:
        return None
    return {str(group) for group in (claimed if isinstance(claimed, list | dict) else [claimed])}


def _check_without_groups(user: User, claims: Claims, *, has_signed_in: bool) -> None:
    """Their role stays as it is. They are refused where signing in might give access that was taken from them."""
    needs_group = bool(settings.OIDC_GROUPS[Role.MEMBER])
    # Entra says so when it leaves out the groups of someone who has more than 200.
    if claims.get("hasgroups") or settings.OIDC_GROUPS_CLAIM in (claims.get("_claim_names") or ()):
        if needs_group and not has_signed_in:
            raise ValidationError(
                "You are in too many groups for the identity provider to list them. "
                "Ask an admin to send only the groups that are assigned to Spendweb."
            )
    elif needs_group or (user.role != Role.MEMBER and group_roles.is_decided_by_groups(user)):
        # Several providers also leave the claim out for someone who was removed from their last group.
        raise ValidationError(
            "The identity provider sent no groups, so your access cannot be confirmed. "
            "Ask an admin to check your groups, or to change your role in Spendweb."
        )
