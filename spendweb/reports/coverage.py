"""Whose usage the figures may lack. A client also syncs when it has nothing to send, which tells idle from broken."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce, Greatest

from ingest.ledger.held import held_requests
from ingest.ledger.models import QuarterHourRollup
from ingest.uploads.models import Upload
from spendweb.accounts import memberships
from spendweb.accounts.models import Token, User
from spendweb.reports.periods import Period
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import Viewer

QUIET_AT_MOST = timedelta(days=3)  # A laptop that is shut over a weekend is not broken.


class Status(StrEnum):
    """Most in need of attention first. The values are those of the CSV file."""

    SILENT = "silent"
    NEVER_CONNECTED = "never connected"
    IDLE = "idle"
    REPORTING = "reporting"

    @property
    def label(self) -> str:
        return {Status.SILENT: "Stopped reporting", Status.IDLE: "No usage"}.get(self, self.capitalize())


class Sender(NamedTuple):
    user_id: int
    email: str
    name: str
    status: Status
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
        return [sender.name for sender in self.named if sender.status is Status.SILENT]


def coverage(period: Period, viewer: Viewer, now: datetime, team: int | None = None) -> Coverage | None:
    """Of the active people who had an account or usage in the period. None where the viewer may not see the counts.

    While people are hidden it is about everyone, and about now, as two periods or teams could single somebody out.
    """
    if not viewer.reads_everything or (team and not viewer.sees_people):
        return None
    start, end = period.bounds(viewer.zone) if viewer.sees_people else (now, now)
    usage = QuarterHourRollup.objects.filter(user=OuterRef("pk"), occurred_at__lte=now).order_by("-occurred_at")
    uploads = Upload.objects.filter(user=OuterRef("pk"), refusal="").order_by("-received_at")
    tokens = Token.objects.filter(user=OuterRef("pk")).order_by("created_at")
    people = User.objects.filter(is_active=True, is_bot=False, is_erased=False).annotate(
        # Telemetry and usage records come without a sync, and a collector sends them in other people's names.
        heard_at=Greatest(
            "last_sync_at", Subquery(uploads.values("received_at")[:1]), Subquery(usage.values("occurred_at")[:1])
        ),
        used_at=Subquery(usage.filter(occurred_at__lt=end).values("occurred_at")[:1]),
        joined_at=Coalesce("created_at", Subquery(tokens.values("created_at")[:1])),
    )
    people = people.filter(Q(joined_at=None) | Q(joined_at__lte=end) | Exists(usage.filter(occurred_at__lt=end)))
    if team:
        people = people.filter(pk__in=memberships.during(period.first, period.last).filter(team=team).values("user"))

    def status(heard_at: datetime | None, used_at: datetime | None) -> Status:
        if heard_at is None:
            return Status.NEVER_CONNECTED
        if heard_at < min(now, end) - QUIET_AT_MOST:
            return Status.SILENT
        return Status.IDLE if viewer.sees_people and not (used_at and used_at >= start) else Status.REPORTING

    rows = people.order_by("name", "email").values_list("pk", "email", "name", "heard_at", "used_at")
    everyone = [Sender(pk, email, name or email, status(heard, used), heard) for pk, email, name, heard, used in rows]
    if not viewer.may_show_total(sender.user_id for sender in everyone):
        return None
    everyone.sort(key=lambda sender: list(Status).index(sender.status))
    counts = Counter(sender.status for sender in everyone)
    return Coverage(
        people=len(everyone),
        reporting=counts[Status.REPORTING] + counts[Status.IDLE],
        idle=counts[Status.IDLE],
        silent=counts[Status.SILENT],
        never_connected=counts[Status.NEVER_CONNECTED],
        named=[sender for sender in everyone if viewer.sees_people or sender.user_id == viewer.user_id],
    )


def held_count(query: ReportQuery, viewer: Viewer) -> int:
    """The held requests of the query's range and people. While people are hidden, of any time, so as to tell no day."""
    filters, held = viewer.restrict(query.filters), held_requests()
    if not viewer.sees_in_full(filters):
        return held.count()
    held = held.filter(viewer.owners(), occurred_at__gte=query.start, occurred_at__lt=query.end)
    return (held.filter(user__in=filters["user"]) if "user" in filters else held).count()
