"""Whose usage the figures may lack. A client also syncs when it has nothing to send, which tells idle from broken."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db.models import OuterRef, Subquery
from django.db.models.functions import Greatest

from ingest.ledger.models import QuarterRollup
from spendweb.accounts.models import Membership, User
from spendweb.reports.periods import Period
from spendweb.visibility import Viewer

QUIET_AT_MOST = timedelta(days=3)  # A laptop that is shut over a weekend is not broken.


class Standing(StrEnum):
    """Most in need of attention first."""

    SILENT = "silent"
    NEVER_CONNECTED = "never connected"
    IDLE = "idle"
    REPORTING = "reporting"


class Sender(NamedTuple):
    person: User
    standing: Standing
    heard_at: datetime | None


@dataclass(frozen=True)
class Coverage:
    people: int
    reporting: int  # The idle included.
    idle: int
    silent: int
    never_connected: int
    named: list[Sender]  # Only those whom the viewer may see.

    @property
    def silent_names(self) -> list[str]:
        return [sender.person.display_name for sender in self.named if sender.standing is Standing.SILENT]


def coverage(
    period: Period, viewer: Viewer, now: datetime, *, users: Collection[int] | None = None, team: int | None = None
) -> Coverage:
    """Of the active people, or of a team's members. `users` are those with usage in the period, if known."""
    people = User.objects.filter(is_active=True, is_bot=False, is_erased=False)
    if not viewer.reads_everything:
        people = people.filter(pk__in=[viewer.user_id])
    if team is not None:
        members = Membership.objects.filter(team=team, first_day__lte=period.last).exclude(last_day__lt=period.first)
        people = people.filter(pk__in=members.values("user"))
    due = min(now, period.bounds(viewer.zone)[1]) - QUIET_AT_MOST
    # Telemetry and the upload page never sync, so a person's latest usage is a sign of life too.
    latest = QuarterRollup.objects.filter(user=OuterRef("pk"), occurred_at__lte=now).order_by("-occurred_at")
    heard = people.annotate(heard_at=Greatest("last_sync_at", Subquery(latest.values("occurred_at")[:1])))
    everyone = [
        Sender(person, _standing(person.heard_at, due, users is None or person.pk in users), person.heard_at)
        for person in heard.order_by("name", "email")
    ]
    everyone.sort(key=lambda sender: list(Standing).index(sender.standing))
    counts = Counter(sender.standing for sender in everyone)
    return Coverage(
        people=len(everyone),
        reporting=counts[Standing.REPORTING] + counts[Standing.IDLE],
        idle=counts[Standing.IDLE],
        silent=counts[Standing.SILENT],
        never_connected=counts[Standing.NEVER_CONNECTED],
        named=[sender for sender in everyone if viewer.may_see(sender.person)],
    )


def _standing(heard_at: datetime | None, due: datetime, may_have_usage: bool) -> Standing:
    if heard_at is None:
        return Standing.NEVER_CONNECTED
    if heard_at < due:
        return Standing.SILENT
    return Standing.REPORTING if may_have_usage else Standing.IDLE
