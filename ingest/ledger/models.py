"""The ledger's tables. Only ingest.ledger writes them, under the locks in `lock.py`."""

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Cast

from ingest.records import TOKEN_CLASSES


class Column(models.TextChoices):
    MEASURED = "measured"
    ESTIMATED = "estimated"
    SUBSCRIPTION = "subscription"
    UNPRICED = "unpriced"


class PricedBy(models.TextChoices):
    EXACT = "exact"
    LISTED = "listed"
    ESTIMATE = "estimate"
    NONE = "none"


class Reason(models.TextChoices):
    """Why a request is not measured, or has no list value."""

    NONE = "", ""
    PARTIAL = "partial", "The output count is only a lower bound"
    INCOMPLETE = "incomplete", "The source leaves some of the tokens out"
    NO_CACHE_SPLIT = "no_cache_split", "The source does not say how much input was cached"
    CLIENT = "client", "Counted by the client, not the provider"
    REMAINDER = "remainder", "Not itemised: the part of a session's total that no request explains"
    CLIENT_FIGURE = "client_figure", "No price is known, so the client's own figure is used"
    MEDIA = "media", "Audio or image tokens are priced as text"
    REGION = "region", "The cloud region is not known, and regional prices differ"
    HOST = "host", "The price of this open model depends on its host"
    GATEWAY = "gateway", "Priced at the list price of the model's maker, and the gateway may charge differently"
    MISSING = "missing", "The source gave no token counts"
    BILLING_UNKNOWN = "billing_unknown", "Not known whether it is pay per use or on a subscription"
    NO_MODEL = "model", "The model has no price"
    NO_DATE = "date", "The model has no price on this date"
    NO_TIER = "tier", "The model has no price for this tier, speed or region"
    NO_METER = "meter", "No price is published for a type of token that was used"


def reason_choices() -> list[tuple[str, str]]:
    """A function, so that rewording a reason needs no migration."""
    return [(reason.value, reason.label) for reason in Reason]


def _unchecked(model: str, *, null: bool = False) -> "models.ForeignKey":
    """A reference in a large table: a constraint and an index on each would halve the speed of writing."""
    return models.ForeignKey(model, models.DO_NOTHING, null=null, db_constraint=False, db_index=False, related_name="+")


def _usd(*, null: bool = False) -> "models.DecimalField":
    return models.DecimalField(max_digits=40, decimal_places=20, null=null)


def _hash_of(*fields: str) -> models.Func:
    """Stands for these columns in an index, which long names would otherwise overflow."""
    texts = (Cast(field, models.TextField()) for field in fields)
    template = "hash_array_extended(ARRAY[%(expressions)s], 0)"
    return models.Func(*texts, template=template, output_field=models.BigIntegerField())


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
    former_user = _unchecked(settings.AUTH_USER_MODEL, null=True)  # Whose place it was before two people were merged.

    def __str__(self) -> str:
        return self.given_name or self.remote or self.folder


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

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "agent", "user"], name="session_once")]
        indexes = [
            models.Index(fields=["forked_from"], condition=~models.Q(forked_from=""), name="session_forks"),
            models.Index(fields=["parent"], condition=~models.Q(parent=""), name="session_children"),
        ]

    def __str__(self) -> str:
        return f"{self.agent} {self.key}"


class Amounts(models.Model):
    """The columns that a request and its rollups share, so that one report query can read any of them."""

    user = _unchecked(settings.AUTH_USER_MODEL)
    place = _unchecked("ledger.Place", null=True)
    column = models.TextField(choices=Column, db_column="col")
    priced_by = models.TextField(choices=PricedBy)
    reason = models.TextField(choices=reason_choices)

    requests = models.BigIntegerField()  # 0 for a session's remainder, which is no request.
    input = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    cache_write = models.BigIntegerField()
    cache_write_long = models.BigIntegerField()
    output = models.BigIntegerField()
    # The charge if the request is metered, after discounts. It is spend only in the measured and estimated columns.
    cost_usd = _usd(null=True)
    list_value_usd = _usd(null=True)

    class Meta:
        abstract = True

    @property
    def tokens(self) -> int:
        return sum(getattr(self, name) for name in TOKEN_CLASSES)


class Figures(Amounts):
    agent = models.TextField()
    provider = models.TextField()
    model = models.TextField()  # The price book's name, where it knows the model.
    card_id = models.BigIntegerField(null=True)  # Set exactly where there is a list value.

    class Meta:
        abstract = True


class TagSet(models.Model):
    """Each combination of tags is stored once."""

    digest = models.BinaryField(unique=True)
    tags = models.JSONField()

    def __str__(self) -> str:
        return ", ".join(f"{key}={value}" for key, value in sorted(self.tags.items()))


class PersonMerge(models.Model):
    """A person who was merged into another. Their account stays, without a name, for its past teams and seats."""

    former = models.OneToOneField(settings.AUTH_USER_MODEL, models.PROTECT, primary_key=True, related_name="merge")
    into = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    # Billing rules and seats that are added after these also cover the former person's usage.
    last_rule_id = models.BigIntegerField()
    last_seat_id = models.BigIntegerField()

    def __str__(self) -> str:
        return f"{self.former_id} into {self.into_id}"


class RequestColumns(Figures):
    id = models.UUIDField(primary_key=True)  # It stays the same whatever is learnt about the request later.
    occurred_at = models.DateTimeField(db_index=True)
    session = _unchecked("ledger.AgentSession", null=True)
    # Whose usage it was before two people were merged. That person's teams, cost centres and seats apply to it.
    former_user = _unchecked(settings.AUTH_USER_MODEL, null=True)
    tag_set = _unchecked("ledger.TagSet", null=True)
    token_id = models.IntegerField(null=True)  # The access token that first sent it.
    is_unclaimed = models.BooleanField(db_default=False)  # A collector sent it without naming a person.
    reported_model = models.TextField()
    tier = models.TextField()
    speed = models.TextField()
    geo = models.TextField()
    web_searches = models.IntegerField()
    counted = models.TextField()
    summed = models.BooleanField(db_default=False)
    media = models.BooleanField(db_default=False)
    billing = models.TextField()
    billing_basis = models.TextField()  # Which step of the precedence decided `billing`.
    evidence = models.TextField()  # The request's own, else its file's, else its session's.
    declared = models.TextField()  # The first declaration of billing that arrived with it.
    no_plan_sign_in = models.BooleanField()
    client_usd = _usd(null=True)
    client_usd_is_exact = models.BooleanField()
    branch = models.TextField()
    subagent = models.TextField()
    purpose = models.TextField()
    duration_ms = models.BigIntegerField(null=True)
    observed = models.BinaryField()  # What each channel saw; see `observed.py`. Empty in a sum that retention left.

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self.id)


class Request(RequestColumns):
    """A request that counts. Reports read this table and its rollups."""

    class Meta:
        indexes = [
            models.Index(fields=["user", "occurred_at"], name="request_by_user"),
            models.Index(
                fields=["session", "occurred_at"], condition=models.Q(session__isnull=False), name="request_by_session"
            ),
        ]


class ExcludedRequest(RequestColumns):
    """A request that is voided or held, and so is in no figure. Resends find it here and leave it here."""

    void_ids = ArrayField(models.BigIntegerField())
    is_held = models.BooleanField()

    class Meta:
        indexes = [
            models.Index(fields=["user", "occurred_at"], name="excluded_by_user"),
            models.Index(fields=["session"], name="excluded_by_session"),
            models.Index(fields=["occurred_at"], condition=models.Q(is_held=True, void_ids=[]), name="excluded_held"),
        ]


class RequestKey(models.Model):
    """The first request to have a key or a join. Two writers that bring the same one cannot both commit."""

    hash = models.BigIntegerField(primary_key=True)
    request_id = models.UUIDField()

    def __str__(self) -> str:
        return str(self.hash)


class Link(models.Model):
    """Any further request with that key or join. A hash collision only fetches a request too many."""

    pk = models.CompositePrimaryKey("hash", "request_id")
    hash = models.BigIntegerField()
    request_id = models.UUIDField()

    def __str__(self) -> str:
        return str(self.hash)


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


class Rollup(models.Model):
    """A trigger keeps each rollup equal to the requests. A person's rows change only under that person's lock."""

    former_user = _unchecked(settings.AUTH_USER_MODEL, null=True)
    entries = models.BigIntegerField()  # Ledger rows in this sum; the sum is deleted at 0.

    class Meta:
        abstract = True


_PERSON_DAY_KEY = ("former_user", "place", "column", "priced_by", "reason")
_DAY_KEY = (*_PERSON_DAY_KEY, "agent", "provider", "model", "card_id", "tag_set")


class QuarterHourRollup(Figures, Rollup):
    """Requests summed by session, branch and quarter of an hour, which is exact in every time zone."""

    occurred_at = models.DateTimeField()
    session = _unchecked("ledger.AgentSession", null=True)
    tag_set = _unchecked("ledger.TagSet", null=True)
    branch = models.TextField(db_default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "user", "occurred_at", _hash_of(*_DAY_KEY, "session", "branch"), name="quarter_hour_once"
            )
        ]
        indexes = [
            models.Index(fields=["session"], name="quarter_session"),
            models.Index(fields=["occurred_at"], name="quarter_time"),
        ]

    def __str__(self) -> str:
        return str(self.occurred_at)


class DayRollup(Figures, Rollup):
    """Requests summed by day in the zone of `RollupZone`."""

    day = models.DateField()
    tag_set = _unchecked("ledger.TagSet", null=True)

    class Meta:
        constraints = [models.UniqueConstraint("user", "day", _hash_of(*_DAY_KEY), name="day_rollup_once")]
        indexes = [models.Index(fields=["day"], name="day_rollup_day")]

    def __str__(self) -> str:
        return str(self.day)


class PersonDayRollup(Amounts, Rollup):
    """The day rollup without agents, models and tags. It is several times smaller, which every budget check needs."""

    day = models.DateField()
    valued = models.BooleanField()  # Whether it has a list value.

    class Meta:
        constraints = [
            models.UniqueConstraint("user", "day", _hash_of(*_PERSON_DAY_KEY, "valued"), name="person_day_once")
        ]
        indexes = [models.Index(fields=["day"], name="person_day_day")]

    def __str__(self) -> str:
        return str(self.day)


class RollupZone(models.Model):
    """At most one row: the time zone of the two rollups by day, UTC where there is none."""

    name = models.TextField()

    def __str__(self) -> str:
        return self.name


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
