"""Connectors fetch usage from a vendor's API on a schedule."""

from django.db import models

from spendweb.encryption import EncryptedTextField


class CursorConnector(models.Model):
    """One Cursor team."""

    name = models.CharField(max_length=100, unique=True)
    api_key = EncryptedTextField()
    starts_at = models.DateTimeField()  # Earlier usage is never fetched.

    position = models.DateTimeField()  # Where the next fetch starts.
    next_fetch_at = models.DateTimeField()
    rechecked_on = models.DateField(null=True)  # The last day on which the recent past was fetched again.
    up_to_date_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)  # Since the last success.
    error = models.TextField(default="")

    def __str__(self) -> str:
        return f"Cursor team {self.name}"
