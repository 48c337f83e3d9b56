"""Projects, and the places whose usage belongs to them."""

from django.conf import settings
from django.db import models

from ingest.ledger.models.fields import unchecked_reference


class Project(models.Model):
    key = models.TextField(unique=True)  # A remote as host and path, a folder's name, or a name that a sender gave.
    name = models.TextField(unique=True)
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="merged")

    def __str__(self) -> str:
        return self.name


class FormerName(models.Model):
    """A name that a project had before it was renamed. Usage and filters under that name still reach the project."""

    name = models.TextField(primary_key=True)
    project = models.ForeignKey(Project, models.CASCADE, related_name="former_names")

    def __str__(self) -> str:
        return self.name


class ProjectRule(models.Model):
    """Sends matching remotes, folders or given names to a project, in the past too. The oldest matching rule wins."""

    pattern = models.CharField(max_length=500, help_text="A remote, a folder or a project name; * matches anything.")
    project = models.ForeignKey(Project, models.CASCADE, related_name="rules")

    def __str__(self) -> str:
        return self.pattern


class Place(models.Model):
    """Where one person worked, as reported. Usage points here, so moving it to another project rewrites one row."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    folder = models.TextField()
    remote = models.TextField()
    given_name = models.TextField()
    project = models.ForeignKey(Project, models.PROTECT, related_name="places")
    former_user = unchecked_reference(
        settings.AUTH_USER_MODEL, null=True
    )  # Whose place it was before two people were merged.

    def __str__(self) -> str:
        return self.given_name or self.remote or self.folder
