"""Invitations by email. A page marks people as waiting, and a worker sends the messages."""

import logging
from collections.abc import Iterable
from datetime import datetime

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.db import transaction
from django.db.models import QuerySet
from django.template.loader import render_to_string

from spendweb.accounts import links, people
from spendweb.accounts.models import Invitation, Organisation, User
from spendweb.audit.log import new_entry
from spendweb.audit.models import Entry

logger = logging.getLogger(__name__)


def invitable() -> QuerySet[User]:
    """The people who have never signed in."""
    return people.everyone().filter(
        is_active=True, is_bot=False, last_login=None, password__startswith=UNUSABLE_PASSWORD_PREFIX
    )


def uses_single_sign_on(user: User) -> bool:
    """Such a person gets no password link, which would let them in without the identity provider."""
    return user.email.rpartition("@")[2] in settings.OIDC_DOMAINS


@transaction.atomic
def request(users: Iterable[User], *, actor: User | None) -> int:
    """Returns how many invitations now wait. Wake the task accounts.invite afterwards."""
    if not settings.MAIL_ENABLED:
        raise ValidationError("This server sends no email. Set SPENDWEB_EMAIL_URL, or make a sign-in link instead.")
    invited = list(invitable().filter(pk__in=[user.pk for user in users]))
    User.objects.filter(pk__in=[user.pk for user in invited]).update(invitation=Invitation.WAITING)
    Entry.objects.bulk_create(new_entry(actor, "people", "invite by email", user) for user in invited)
    return len(invited)


def send_next(now: datetime) -> bool:
    """Send one waiting invitation. False if there is none."""
    with transaction.atomic():
        waiting = User.objects.filter(invitation=Invitation.WAITING)
        if (user := waiting.select_for_update(no_key=True, skip_locked=True).first()) is None:
            return False
        try:
            with transaction.atomic():  # A link that was not delivered must not replace an earlier one.
                _send(user, now)
            user.invitation = Invitation.SENT
        except (OSError, ValidationError) as error:
            logger.error("An invitation could not be sent: %s", type(error).__name__)
            user.invitation = Invitation.FAILED
        user.save(update_fields=["invitation"])
    return True


def _send(user: User, now: datetime) -> None:
    context = {
        "person": user,
        "organisation": Organisation.current(),
        "public_url": settings.PUBLIC_URL,
        "password_link": None if uses_single_sign_on(user) else links.password_link(user, now=now, actor=None),
        "days": links.LIFETIME.days,
    }
    send_mail("You are invited to Spendweb", render_to_string("accounts/invitation.txt", context), None, [user.email])
