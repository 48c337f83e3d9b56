"""What devices report about themselves, and what is wrong with them."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from django.db.models import Q, QuerySet

from spendweb.accounts.models import Token, User
from spendweb.devices.models import Device

SILENT_AFTER = timedelta(days=7)  # Some agents delete their transcripts after 30 days.


class Status(StrEnum):
    """In the order in which they need attention."""

    PROBLEM = "Has a problem"
    SILENT = "Not syncing"
    OUTDATED = "Out of date"
    WORKING = "Working"


def save_report(token: Token, report: Mapping[str, Any], now: datetime) -> None:
    User.objects.filter(pk=token.user_id).update(last_sync_at=now)
    # A job that borrows a laptop's token must not replace what the laptop said.
    if not (report["is_job"] and Device.objects.filter(token=token, is_job=False).exclude(last_sync_at=None).exists()):
        name = (report["is_job"] and token.name) or report["name"]
        Device.objects.update_or_create(token=token, defaults={**report, "name": name, "last_sync_at": now})


def current_devices() -> QuerySet[Device]:
    """Those with an expired token are included, as they need a new sign-in."""
    return Device.objects.filter(token__revoked_at=None, token__user__is_active=True).select_related("token__user")


def silent_devices(since: datetime) -> QuerySet[Device]:
    """The laptops that have not synced since then."""
    never = Q(last_sync_at=None, token__created_at__lt=since)
    return current_devices().filter(Q(last_sync_at__lt=since) | never, is_job=False)


def problems_of(device: Device, now: datetime) -> list[str]:
    if not device.token.is_live(now):
        return ["Its access token has expired, so it neither syncs nor checks budgets. Run `spendweb-push login`."]
    return list(device.problems)


def is_outdated(device: Device, client_version: str) -> bool:
    return bool(client_version and device.client_version) and device.client_version != client_version


def status_of(device: Device, client_version: str, now: datetime) -> Status:
    if problems_of(device, now):
        return Status.PROBLEM
    if device.is_job:
        return Status.WORKING
    if device.last_sync_at is None or now - device.last_sync_at > SILENT_AFTER:
        return Status.SILENT
    return Status.OUTDATED if is_outdated(device, client_version) else Status.WORKING
