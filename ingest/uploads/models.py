"""Reduced uploads. They are committed before the sender is answered, so they are also the queue of work."""

import uuid

from django.conf import settings
from django.db import models


class Route(models.TextChoices):
    FILE = "file", "File or sync"
    PAGE = "page", "Upload page"
    USAGE = "usage", "Usage records"
    OTLP = "otlp", "OTLP"
    CONNECTOR = "connector", "Connector"


class State(models.TextChoices):
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"


class Upload(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)  # The sender.
    received_at = models.DateTimeField(db_index=True)
    route = models.TextField(choices=Route)
    name = models.TextField(default="")
    sources = models.TextField(default="")  # Their names; empty for a refusal, or a sync with nothing new.
    skipped = models.JSONField(default=dict)  # Lines that could not be read: by reason, a count and line numbers.
    refusal = models.TextField(default="")
    was_interrupted = models.BooleanField(db_default=False)  # The connection broke; the content was not at fault.

    class Meta:
        indexes = [
            models.Index(fields=["user", "received_at"], name="upload_sender"),
            models.Index(fields=["received_at"], condition=~models.Q(refusal=""), name="upload_refused"),
        ]

    def __str__(self) -> str:
        return str(self.id)


class UploadChunk(models.Model):
    """One person's share of an upload, small enough to digest without holding up anyone else."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="chunks")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    received_at = models.DateTimeField()
    ignored_until = models.DateTimeField(null=True)  # Usage up to this time was erased and must not come back.
    token_id = models.IntegerField(null=True)
    collector_id = models.BigIntegerField(null=True)  # The sender, where that is a collector.
    is_unclaimed = models.BooleanField(db_default=False)  # A collector sent it without naming a person.
    body = models.BinaryField()  # A JSON list of Parts, compressed.
    size = models.IntegerField()  # Of its rows, uncompressed.

    state = models.TextField(choices=State, default=State.WAITING)
    attempts = models.IntegerField(default=0)  # Counted before the work, so that one that kills its worker counts.
    error = models.TextField(default="")

    new = models.IntegerField(default=0)
    updated = models.IntegerField(default=0)
    duplicate = models.IntegerField(default=0)
    someone_elses = models.IntegerField(default=0)
    conflicts = models.IntegerField(db_default=0)
    held = models.IntegerField(db_default=0)
    unknown_counts = models.IntegerField(db_default=0)
    skipped = models.JSONField(default=dict)  # Rows that gave nothing: by reason, a count.
    links = models.BinaryField(default=b"")  # Packed hashes by which a recount or a void finds this chunk's requests.

    class Meta:
        indexes = [
            models.Index(fields=["state", "user", "id"], condition=~models.Q(state="done"), name="chunk_unfinished")
        ]

    def __str__(self) -> str:
        return str(self.pk)


class ReaderVersion(models.Model):
    """The version of a source's reader with which its uploads were counted. A source without a row is at 1."""

    source = models.TextField(primary_key=True)
    version = models.IntegerField()

    def __str__(self) -> str:
        return f"{self.source} {self.version}"
