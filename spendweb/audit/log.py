"""Writing to the audit trail."""

import json
from collections.abc import Callable
from typing import Any

from spendweb.audit.models import Entry


def record(
    actor: object, area: str, action: str, subject: object, before: object = None, after: object = None
) -> Entry:
    """Record a change or an export, in the caller's transaction. Never pass a secret.

    `actor` is a user, or None for a command or a job. `before` and `after` are usually dicts of field values.
    Anything that JSON lacks is stored as its `str`, which for a user is the address.
    """
    entry = new_entry(actor, area, action, subject, before, after)
    entry.save()
    return entry


def new_entry(
    actor: object, area: str, action: str, subject: object, before: object = None, after: object = None
) -> Entry:
    """An entry that is not saved yet, for `bulk_create`."""
    return Entry(
        actor="" if actor is None else str(actor),
        area=area,
        action=action,
        subject=_storable(str(subject)),
        before=_storable(before),
        after=_storable(after),
    )


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with each of its strings changed. Keys are left alone."""
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _storable(value: object) -> Any:
    return map_text(json.loads(json.dumps(value, default=str)), lambda text: text.replace("\0", ""))
