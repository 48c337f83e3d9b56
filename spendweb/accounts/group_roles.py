"""The roles that the identity provider's groups give, at sign-in and through SCIM."""

from collections.abc import Collection

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX

from spendweb.accounts import people
from spendweb.accounts.models import Role, User

PRECEDENCE = (Role.ADMIN, Role.LEAD, Role.FINANCE, Role.MEMBER)


def are_configured() -> bool:
    return bool(settings.OIDC_GROUPS[Role.ADMIN] or settings.OIDC_GROUPS[Role.LEAD])


def role_given_by(groups: Collection[str]) -> Role | None:
    """None where none of the groups is listed in the settings."""
    return next((role for role in PRECEDENCE if set(groups) & set(settings.OIDC_GROUPS[role])), None)


def promotes(user: User, groups: Collection[str]) -> bool:
    return PRECEDENCE.index(role_given_by(groups) or Role.MEMBER) < PRECEDENCE.index(Role(user.role))


def is_decided_by_groups(user: User) -> bool:
    """Groups never demote the admin who is needed to correct a mistake in them."""
    if user.role == Role.FINANCE:  # It stays an admin's choice until it has groups of its own.
        return bool(settings.OIDC_GROUPS[Role.FINANCE])
    if user.role == Role.MEMBER:
        return True
    return are_configured() and not _is_last_way_in(user)


def apply(user: User, groups: Collection[str]) -> None:
    role = role_given_by(groups) or Role.MEMBER
    if role == Role.ADMIN or is_decided_by_groups(user):
        people.update(user, actor=None, role=role)


def _is_last_way_in(user: User) -> bool:
    """Whether this is the last admin who has signed in, or the last one with a password."""
    others = people.admins().exclude(pk=user.pk)
    if user.has_usable_password():
        others = others.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    if user.last_login:
        others = others.exclude(last_login=None)
    return user.is_admin and not others.exists()
