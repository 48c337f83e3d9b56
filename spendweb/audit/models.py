"""The audit table. Postgres itself refuses to delete or rewrite its rows; the migration has the trigger."""

from django.db import models
from django.db.models.functions import Now


class Entry(models.Model):
    at = models.DateTimeField(db_default=Now(), db_index=True)
    # Text, not references: an entry must outlive what it is about.
    actor = models.TextField(blank=True)  # An address; empty for a command or a scheduled job.
    area = models.TextField(db_index=True)
    action = models.TextField()
    subject = models.TextField()
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "entries"

    def __str__(self) -> str:
        return f"{self.area}: {self.action} {self.subject}"

    @property
    def changes(self) -> list[tuple[str, object, object]]:
        """Each field that differs, with its old and new value."""
        old, new = (side if isinstance(side, dict) else {"": side} for side in (self.before, self.after))
        return [(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)]


class Submission(models.Model):
    """A form that was saved, so that sending it again does nothing. It names no person."""

    digest = models.CharField(max_length=64, primary_key=True)
    at = models.DateTimeField(db_default=Now())
    next_url = models.TextField(blank=True)
    page = models.BinaryField()  # The reply, where it was no redirect. It is encrypted with a key that is not stored.

    def __str__(self) -> str:
        return self.digest
