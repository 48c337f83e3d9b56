"""Creating people and bots, and changing their names, roles and status."""

from collections.abc import Mapping
from datetime import datetime

from allauth.account.models import EmailAddress
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import make_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet

from spendweb.accounts import addresses, tokens
from spendweb.accounts.models import Invitation, Role, SignInLink, User
from spendweb.audit.log import new_entry, record
from spendweb.audit.models import Entry
from spendweb.visibility import may_reassign_usage


def everyone() -> QuerySet[User]:
    """People and bots, without those who were erased or merged."""
    return User.objects.filter(is_erased=False)


def admins() -> QuerySet[User]:
    """A bot cannot sign in, so it does not count as someone who can run the installation."""
    return User.objects.filter(role=Role.ADMIN, is_active=True, is_bot=False)


def find_or_create(
    email: str, *, actor: User | None = None, name: str = "", role: str = Role.MEMBER, is_bot: bool = False
) -> User:
    """The owner of an address; the other arguments describe a new one. A bad address raises ValidationError."""
    email = addresses.clean(email)
    if owner := addresses.owner_of(email):
        return owner
    facts = {"name": name, "role": role, "is_bot": is_bot}
    others = {"password": make_password(None), "usage_ignored_until": addresses.erased_at(email)}
    with transaction.atomic():
        user, created = User.objects.get_or_create(email=email, defaults=facts | others)
        if created:
            EmailAddress.objects.create(user=user, email=email, verified=True, primary=True)
            _creation_entry(user, actor).save()
    return user


def create_many(users: list[User], *, actor: User | None) -> None:
    """For an import, which has checked that their addresses are valid, new and not erased."""
    for user in users:
        user.set_unusable_password()
    User.objects.bulk_create(users)
    EmailAddress.objects.bulk_create(EmailAddress(user=u, email=u.email, verified=True, primary=True) for u in users)
    Entry.objects.bulk_create(_creation_entry(user, actor) for user in users)


def rename_many(earlier_names: Mapping[User, str], *, actor: User | None) -> None:
    """Save the names that these objects now hold, for an import."""
    User.objects.bulk_create(earlier_names, update_conflicts=True, unique_fields=["id"], update_fields=["name"])
    Entry.objects.bulk_create(
        new_entry(actor, "people", "change", user, {"name": name}, {"name": user.name})
        for user, name in earlier_names.items()
    )


def _creation_entry(user: User, actor: User | None) -> Entry:
    facts = {"name": user.name, "role": user.role, "is_bot": user.is_bot}
    return new_entry(actor, "people", "create", user, after={key: value for key, value in facts.items() if value})


@transaction.atomic
def update(
    user: User, *, actor: User | None, name: str | None = None, role: str | None = None, is_bot: bool | None = None
) -> None:
    """Change what is given, and leave the rest."""
    given = {"name": name, "role": role, "is_bot": is_bot}
    after = {key: value for key, value in given.items() if value is not None and value != getattr(user, key)}
    if not after:
        return
    if "role" in after or after.get("is_bot"):
        refuse_if_last_admin(user)
    if after.get("is_bot"):
        if not may_reassign_usage(user, to_bot=True):
            raise ValidationError("While people are hidden, a person cannot become a bot, as bots' usage is visible.")
        end_browser_sign_ins(user)
    before = {key: getattr(user, key) for key in after}
    for key, value in after.items():
        setattr(user, key, value)
    user.save(update_fields=list(after))
    record(actor, "people", "change role" if "role" in after else "change", user, before, after)


def set_weekly_mail(user: User, wanted: bool) -> None:
    user.wants_weekly_mail = wanted
    user.save(update_fields=["wants_weekly_mail"])


@transaction.atomic
def deactivate(user: User, *, now: datetime, actor: User | None) -> None:
    """End their sign-ins, links and tokens. Reactivating brings none of them back. Their usage stays."""
    if not user.is_active:
        return
    refuse_if_last_admin(user)
    user.is_active, user.invitation = False, Invitation.NONE
    user.save(update_fields=["is_active", "invitation"])
    for token in user.tokens.filter(revoked_at=None):
        tokens.revoke(token, now=now, actor=actor)
    SignInLink.objects.filter(user=user).delete()
    end_browser_sign_ins(user)
    record(actor, "people", "deactivate", user, {"active": True}, {"active": False})


@transaction.atomic
def reactivate(user: User, *, actor: User | None) -> None:
    if user.is_active:
        return
    user.is_active = True
    user.save(update_fields=["is_active"])
    record(actor, "people", "reactivate", user, {"active": False}, {"active": True})


def refuse_if_last_admin(user: User) -> None:
    """Call it in a transaction: the lock stops two admins from removing each other at the same moment."""
    last_logins = dict(admins().select_for_update(no_key=True).order_by("pk").values_list("pk", "last_login"))
    if user.pk not in last_logins:
        return
    has_signed_in = last_logins.pop(user.pk)
    if not last_logins:
        raise ValidationError(f"{user} is the last admin. Make someone else an admin first.")
    if has_signed_in and not any(last_logins.values()):
        raise ValidationError(f"{user} is the only admin who has signed in. Wait until another admin has signed in.")


def end_browser_sign_ins(user: User) -> None:
    theirs = [row.pk for row in Session.objects.iterator() if row.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
