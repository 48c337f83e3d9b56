from django.db import models

from ingest.sources.drift import Drift, DriftKind
from ingest.sources.registry import title_of


class FormatDrift(models.Model):
    """One thing in an agent's files that Spendweb does not know. It names no person."""

    agent = models.CharField(max_length=80)
    kind = models.CharField(max_length=20)
    name = models.CharField(max_length=80, blank=True)
    source_version = models.PositiveIntegerField()  # A later version of the source may know it.
    first_seen_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "kind", "name"], name="one_row_for_each_drift")]

    def __str__(self) -> str:
        return self.problem

    @property
    def problem(self) -> str:
        return Drift(self.agent, DriftKind(self.kind), self.name).problem(title_of(self.agent))
