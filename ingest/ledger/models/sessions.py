"""Agent sessions, and what uploads say beside their requests."""

from django.conf import settings
from django.db import models

from ingest.ledger.models.projects import Place


class AgentSession(models.Model):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    agent = models.TextField()
    key = models.TextField()
    place = models.ForeignKey(Place, models.PROTECT, null=True, related_name="+")
    first_at = models.DateTimeField(null=True)
    last_at = models.DateTimeField(null=True)
    client_version = models.TextField(default="")
    forked_from = models.TextField(default="")  # The key of a session of the same agent, as is `parent`.
    parent = models.TextField(default="")
    facts = models.BinaryField()  # The merged SessionFacts, which the columns above copy. Empty once erased.
    is_unclaimed = models.BooleanField(db_default=False)  # A collector sent it without naming a person.
    has_count_joins = models.BooleanField(db_default=True)  # See `count_joins.py`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "agent", "user"], name="session_once")]
        indexes = [
            models.Index(fields=["forked_from"], condition=~models.Q(forked_from=""), name="session_forks"),
            models.Index(fields=["parent"], condition=~models.Q(parent=""), name="session_children"),
        ]

    def __str__(self) -> str:
        return f"{self.agent} {self.key}"


class RunningTotal(models.Model):
    session = models.ForeignKey(AgentSession, models.CASCADE, related_name="totals", db_index=False)
    key = models.TextField()
    tokens = models.BigIntegerField()
    total = models.BinaryField()  # The SessionTotal.
    chunk_id = models.BigIntegerField(db_index=True)  # The latest upload chunk that held it, for recounts.
    token_id = models.IntegerField(null=True)  # The access token that first sent it.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key"], name="total_once")]

    def __str__(self) -> str:
        return self.key


class SessionMark(models.Model):
    """A turn or a compaction."""

    session = models.ForeignKey(AgentSession, models.CASCADE, related_name="marks", db_index=False)
    kind = models.TextField()
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "kind", "started_at"], name="mark_once")]

    def __str__(self) -> str:
        return self.kind


class PlanWindow(models.Model):
    """The latest reading of one of a person's plan windows."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    agent = models.TextField()
    window_minutes = models.IntegerField()
    used_percent = models.FloatField()
    resets_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "agent", "window_minutes"], name="window_once")]

    def __str__(self) -> str:
        return f"{self.agent} {self.window_minutes}"
