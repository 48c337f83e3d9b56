"""Gives every template the organisation."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.functional import SimpleLazyObject

from spendweb.accounts.models import Organisation
from spendweb.pages.ui.zone import organisation_of

NOTICE_PERIOD = timedelta(days=30)


def organisation(request: HttpRequest) -> dict[str, object]:
    """Lazy, so that an error page can render while Postgres is away."""
    current: Organisation = SimpleLazyObject(lambda: organisation_of(request))  # type: ignore[assignment]

    def privacy_recently_switched() -> bool:
        changed_at = current.people_visible_changed_at
        return changed_at is not None and timezone.now() - changed_at < NOTICE_PERIOD

    return {
        "organisation": current,
        "privacy_recently_switched": privacy_recently_switched,
        "mail_enabled": settings.MAIL_ENABLED,
    }
