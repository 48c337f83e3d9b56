"""Records format drift, and lists what is still current."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from ingest.drift.models import FormatDrift
from ingest.sources.drift import Drift
from ingest.sources.registry import SOURCES

SHOWN_FOR = timedelta(days=7)  # After the last report.
MAX_ROWS = 100  # Any access token can report drift, so the table and the alerts that follow from it are limited.


def record_drift(reported: Collection[Drift], now: datetime) -> None:
    if not reported:
        return
    FormatDrift.objects.exclude(_is_current(now)).delete()
    for drift in sorted(reported):
        identity = {"agent": drift.agent, "kind": drift.kind, "name": drift.name}
        if not FormatDrift.objects.filter(**identity).update(last_seen_at=now) and _has_room():
            version = SOURCES[drift.agent].version
            row = FormatDrift(**identity, source_version=version, first_seen_at=now, last_seen_at=now)
            FormatDrift.objects.bulk_create([row], ignore_conflicts=True)


def current_drift(now: datetime) -> QuerySet[FormatDrift]:
    return FormatDrift.objects.filter(_is_current(now)).order_by("agent", "kind", "name")


def _has_room() -> bool:
    return FormatDrift.objects.count() < MAX_ROWS


def _is_current(now: datetime) -> Q:
    same_version = Q()
    for name, source in SOURCES.items():
        same_version |= Q(agent=name, source_version=source.version)
    return same_version & Q(last_seen_at__gt=now - SHOWN_FOR)
