"""Sends invitations, and deletes sign-ins, links and other short-lived rows that have expired."""

from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from spendweb.accounts import invitations, links
from spendweb.audit.models import Submission
from spendweb.jobs.app import app, every

INVITING_TIME = timedelta(seconds=10)  # Then other jobs get their turn, and the next run goes on.


@app.task(name="accounts.invite")
def invite() -> None:
    deadline = timezone.now() + INVITING_TIME
    while (now := timezone.now()) < deadline and invitations.send_next(now):
        pass


@app.task(name="accounts.tidy")
def tidy() -> None:
    now = timezone.now()
    call_command("clearsessions")
    links.delete_expired(now)
    # After this long the person has signed in again, which makes their old forms invalid anyway.
    Submission.objects.filter(at__lt=now - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
    # The keys hold IP addresses, and Django's cache drops expired rows only once it is full.
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {settings.CACHES['default']['LOCATION']} WHERE expires < now()")


every(30, "accounts.invite")
every(3600, "accounts.tidy")
