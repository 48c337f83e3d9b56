"""Changing the organisation's settings."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from django.core.exceptions import ValidationError
from django.db import transaction

from ingest.ledger.rollups import set_zone
from pricing.plans.defaults import set_usage_billed
from spendweb.accounts.models import Organisation, User
from spendweb.audit.log import record

SETTINGS = ("name", "time_zone", "people_visible", "upload_retention_days", "request_retention_months")
MAX_RETENTION_DAYS = 3650
MIN_RETENTION_MONTHS, MAX_RETENTION_MONTHS = 1, 120


@cache
def zone_names() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def validate_zone(name: str) -> None:
    if name not in zone_names():
        raise ValidationError("Use a name from the time zone database, such as Europe/Berlin.")


@transaction.atomic
def update(changes: dict[str, Any], *, now: datetime, actor: User | None) -> Organisation:
    """Apply any of SETTINGS."""
    organisation = Organisation.objects.select_for_update().get(pk=Organisation.current().pk)
    after = {
        name: changes[name] for name in SETTINGS if name in changes and changes[name] != getattr(organisation, name)
    }
    before = {name: getattr(organisation, name) for name in after}
    for name, value in after.items():
        setattr(organisation, name, value)
    if "time_zone" in after:
        validate_zone(organisation.time_zone)
        set_zone(organisation.time_zone)
    if "people_visible" in after:
        # An entry of its own, because everyone may read these on the Privacy page.
        organisation.people_visible_changed_at = now
        action = "show people" if organisation.people_visible else "hide people"
        old, new = ({"people_visible": side.pop("people_visible")} for side in (before, after))
        record(actor, "privacy", action, "organisation", old, new)
    if after:
        record(actor, "settings", "change", "organisation", before, after)
    organisation.save()
    return organisation


@transaction.atomic
def answer_plan_question(usage_billed: Mapping[str, bool], *, actor: User | None) -> None:
    """Say, by agent, whether the organisation's plan charges for usage on top of the seat price."""
    for agent, is_billed in usage_billed.items():
        set_usage_billed(agent, is_billed, actor)
    Organisation.objects.filter(pk=Organisation.current().pk).update(plan_question_answered=True)
    record(actor, "plans", "say which plans charge for usage", "organisation", after=dict(usage_billed))
