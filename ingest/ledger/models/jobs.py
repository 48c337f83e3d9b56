"""Voids, long jobs, and the record of changed days."""

from django.conf import settings
from django.db import models


class Void(models.Model):
    """An admin took the requests that matched out of every figure. Empty filters do not narrow them."""

    reason = models.TextField()
    created_at = models.DateTimeField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    undone_at = models.DateTimeField(null=True)
    requests = models.BigIntegerField(default=0)
    tokens = models.BigIntegerField(default=0)

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    upload_id = models.UUIDField(null=True)
    token_id = models.IntegerField(null=True)
    session = models.TextField(default="")
    agent = models.TextField(default="")
    model = models.TextField(default="")
    first_day = models.DateField(null=True)
    last_day = models.DateField(null=True)
    only_held = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Void {self.pk}"


class Job(models.Model):
    """Long work on the ledger. It is done in short steps, and each step commits with its progress."""

    class Kind(models.TextChoices):
        UPGRADE = "upgrade", "Upgrading stored usage"
        RECOUNT = "recount", "Recounting uploads"
        VOID = "void", "Voiding usage"
        UNDO_VOID = "undo_void", "Putting voided usage back"
        ACCEPT = "accept", "Accepting held usage"
        MERGE = "merge", "Merging two people"
        ERASE = "erase", "Erasing a person"

    kind = models.TextField(choices=Kind)
    arguments = models.JSONField(default=dict)
    position = models.JSONField(default=dict)  # Where the next step starts.
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    error = models.TextField(default="")  # Why the latest step failed. It is tried again.

    def __str__(self) -> str:
        return self.get_kind_display()

    @property
    def percent_done(self) -> int:
        return min(99, 100 * self.done // self.total) if self.total else 0


class JobItem(models.Model):
    """A request that a job has yet to handle. Requests that arrive after the job was made are not among them."""

    pk = models.CompositePrimaryKey("job_id", "request_id")
    job_id = models.BigIntegerField()
    request_id = models.UUIDField()

    def __str__(self) -> str:
        return str(self.request_id)


class LedgerChange(models.Model):
    """A person's usage changed on this day. Writers only append, and the findings delete what they have read."""

    user_id = models.BigIntegerField()
    day = models.DateField()
    session_id = models.BigIntegerField(null=True, db_index=True)
    since = models.DateTimeField()  # Nothing before this time changed.

    def __str__(self) -> str:
        return f"{self.user_id} on {self.day}"
