"""Lets a client notice that the database was restored, by whatever means, and which uploads that lost.

The client advances its checkpoint after each upload, and notes the number beside the files that the upload held.
"""

from datetime import datetime, timedelta
from uuid import UUID

from spendweb.accounts.models import Token
from spendweb.devices.models import Checkpoint

KEPT = timedelta(days=90)  # Each CI job leaves one. A laptop that lost its own sends everything again.


def current(token: Token, installation: UUID) -> int:
    numbers = Checkpoint.objects.filter(token=token, installation=installation).values_list("number", flat=True)
    return numbers.first() or 0


def advance(token: Token, installation: UUID, number: int, now: datetime) -> bool:
    """Add one if the checkpoint is at `number`. Otherwise the database was restored during the sync."""
    if number == 0:
        Checkpoint.objects.get_or_create(token=token, installation=installation, defaults={"updated_at": now})
    expected = Checkpoint.objects.filter(token=token, installation=installation, number=number)
    return bool(expected.update(number=number + 1, updated_at=now))


def delete_unused(now: datetime) -> None:
    in_use = Token.objects.filter(device__is_job=False, device__last_sync_at__gte=now - KEPT)
    Checkpoint.objects.filter(updated_at__lt=now - KEPT).exclude(token__in=in_use).delete()
