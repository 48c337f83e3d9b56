"""Outcomes and pull requests, which people report, and the sums that `refresh.py` derives from the ledger."""

from django.conf import settings
from django.db import models

from ingest.ledger.models import Figures
from spendweb.encryption import EncryptedTextField

LONGEST_TASK_KEY = 200


class Attempt(models.Model):
    """It names its session by the agent's own id, so it outlasts a merge of people and may arrive before the usage."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    session_key = models.TextField()
    task = models.CharField(max_length=LONGEST_TASK_KEY)
    solved = models.BooleanField()
    recorded_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "session_key", "task"], name="attempt_once")]

    def __str__(self) -> str:
        return self.task


class PullRequestState(models.TextChoices):
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


class PullRequest(models.Model):
    """It names repositories, not projects, so it may arrive before any usage and follows later project changes."""

    repository = models.TextField()  # A git remote as host and path, or a project's name.
    fork = models.TextField(default="")  # The repository that holds the branch, if that is another one.
    number = models.BigIntegerField()
    branch = models.TextField()
    default_branch = models.TextField(default="")  # Of the repository, where the event said so.
    state = models.CharField(max_length=10, choices=PullRequestState)
    ended_at = models.DateTimeField(null=True, db_index=True)
    updated_at = models.DateTimeField()  # Of the event that this row reflects.
    needs_split = models.BooleanField(default=False)  # A BranchUsage row may still span `ended_at`.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "number"], name="pull_request_once")]
        indexes = [
            models.Index(fields=["branch"], name="pull_request_branch"),
            models.Index(fields=["id"], condition=models.Q(needs_split=True), name="pull_request_to_split"),
        ]

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


class PullRequestWebhook(models.Model):
    """GitHub and GitLab have a secret each, because GitLab sends its secret itself with every event."""

    service = models.CharField(max_length=10, primary_key=True, choices=[("github", "GitHub"), ("gitlab", "GitLab")])
    secret = EncryptedTextField()
    last_event_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.get_service_display()


class Kind(models.TextChoices):
    USAGE = "usage", "Tokens at the price list's rates"
    UNSPLIT = "unsplit", "Tokens of which the cached part is unknown"
    CACHE_SAVING = "cache_saving", "What caching saved"
    UNCACHED = "uncached", "Context sent again with no cache"
    IDLE = "idle", "Cache rewritten after a pause"
    SWITCH = "switch", "Cache rewritten after a change of model"
    LONGER_CACHE = "longer_cache", "What the longer cache lifetime would save"
    SHORTER_CACHE = "shorter_cache", "What the shorter cache lifetime would save"
    LONG_SESSION = "long_session", "Old context in long sessions"
    PREFIX = "prefix", "Large starting prompts"
    BAND = "band", "The surcharge for long prompts"
    FAST = "fast", "The surcharge for fast mode"


def _session() -> "models.ForeignKey":
    """Without a constraint, so that the ledger never waits for these tables. Its change feed keeps them right."""
    return models.ForeignKey(
        "ledger.AgentSession", models.DO_NOTHING, null=True, db_constraint=False, db_index=False, related_name="+"
    )


class SegmentSums(Figures):
    """Sums over one segment of a session, with the columns of a daily rollup so that reports can read them."""

    session = _session()
    segment_at = models.DateTimeField()
    day = models.DateField()
    branch = models.TextField()
    tag_set_id = models.BigIntegerField(null=True)
    former_user_id = models.BigIntegerField(null=True)

    class Meta:
        abstract = True


class Measure(SegmentSums):
    """The tokens and dollars that one kind of finding concerns. Dollars may be negative."""

    kind = models.TextField(choices=Kind)
    above_tokens = models.BigIntegerField()  # For USAGE: the highest long-prompt threshold that these prompts exceed.

    class Meta:
        indexes = [
            models.Index(fields=["session", "segment_at"], name="measure_segment"),
            models.Index(fields=["day", "kind"], name="measure_day"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.day}"


class BranchUsage(SegmentSums):
    """What was really used on a branch. No row spans the end of a pull request, so each belongs to at most one."""

    first_at = models.DateTimeField()
    last_at = models.DateTimeField()  # Of its requests, and of the moves that followed them.
    next_branch = models.TextField()  # Where the session went from here, if anywhere.
    moved_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["session", "segment_at"], name="branch_usage_segment"),
            models.Index(fields=["day"], name="branch_usage_day"),
            models.Index(fields=["branch"], name="branch_usage_branch"),
            models.Index(fields=["next_branch"], name="branch_usage_next"),
        ]

    def __str__(self) -> str:
        return f"{self.branch} {self.day}"


class Checkpoint(models.Model):
    """The start of a later segment of a long session, with what it needs to know of the earlier ones."""

    user_id = models.BigIntegerField()
    session = _session()
    segment_at = models.DateTimeField()
    day = models.DateField()
    summary = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["session", "segment_at"], name="checkpoint_segment")]

    def __str__(self) -> str:
        return str(self.segment_at)


class SessionProfile(models.Model):
    """A session's active time, and its main agent's turns in the terms of an estimate. Null is unknown."""

    session = models.OneToOneField(
        "ledger.AgentSession", models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+"
    )
    day = models.DateField(db_index=True)  # On which it began.
    active_seconds = models.FloatField(null=True)
    prefix = models.BigIntegerField(null=True)
    growth = models.BigIntegerField(null=True)
    turns = models.BigIntegerField(null=True)
    output = models.BigIntegerField(null=True)
    usual_call = models.JSONField(null=True)  # The provider, model, tier, speed and region of most turns.
    model_count = models.IntegerField(default=0)

    def __str__(self) -> str:
        return str(self.pk)

    @property
    def elapsed_seconds(self) -> float | None:
        first, last = self.session.first_at, self.session.last_at
        return max((last - first).total_seconds() if first and last else 0, self.active_seconds or 0) or None


class RefreshBasis(models.Model):
    """At most one row: what the sums were derived with, apart from the ledger. A change means deriving them again."""

    time_zone = models.TextField()
    price_stamp = models.UUIDField(null=True)
    prices = models.JSONField()  # For each price: its model, first day, long-prompt threshold and rates.

    def __str__(self) -> str:
        return self.time_zone
