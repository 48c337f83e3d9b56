"""What an admin can do with a connector. The audit trail never holds a key."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.db import transaction

from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.connectors.models import CursorConnector

AREA = "connectors"


@transaction.atomic
def connect(name: str, api_key: str, starts_at: datetime, *, now: datetime, actor: User) -> CursorConnector:
    if starts_at > now:
        raise ValidationError({"first_day": "Choose today or an earlier day."})
    fields = {"api_key": api_key, "starts_at": starts_at, "position": starts_at, "next_fetch_at": now}
    connector, created = CursorConnector.objects.get_or_create(name=name, defaults=fields)
    if not created:
        raise ValidationError({"name": "A team with this name is connected already. Choose another name."})
    record(actor, AREA, "connect", connector, after={"from": starts_at.date()})
    return connector


@transaction.atomic
def replace_key(connector: CursorConnector, api_key: str, *, now: datetime, actor: User) -> None:
    CursorConnector.objects.filter(pk=connector.pk).update(api_key=api_key, next_fetch_at=now, failures=0, error="")
    record(actor, AREA, "replace key", connector)


def fetch_soon(connector: CursorConnector, *, now: datetime) -> None:
    CursorConnector.objects.filter(pk=connector.pk).update(next_fetch_at=now)


@transaction.atomic
def disconnect(connector: CursorConnector, *, actor: User) -> None:
    """Deletes the key. The usage that was fetched stays."""
    record(actor, AREA, "disconnect", connector)
    connector.delete()
