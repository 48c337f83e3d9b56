"""Requests, and the keys by which they are found."""

from typing import ClassVar, Self, TypeVar

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models

from ingest.ledger.models.fields import unchecked_reference, usd_field
from ingest.ledger.models.kinds import KIND_FIELDS
from ingest.records import TOKEN_CLASSES

Row = TypeVar("Row", bound=models.Model)


class Amounts(models.Model):
    """The columns that a request and its rollups share, so that one report query can read any of them."""

    user = unchecked_reference(settings.AUTH_USER_MODEL)
    requests = models.BigIntegerField()  # 0 for a session's remainder, which is no request.
    input = models.BigIntegerField()
    cache_read = models.BigIntegerField()
    cache_write = models.BigIntegerField()
    cache_write_long = models.BigIntegerField()
    output = models.BigIntegerField()
    # The charge if the request is metered, after discounts. It is spend only in the measured and estimated columns.
    cost_usd = usd_field(null=True)
    list_value_usd = usd_field(null=True)

    class Meta:
        abstract = True

    @property
    def tokens(self) -> int:
        return sum(getattr(self, name) for name in TOKEN_CLASSES)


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


class WithKind(models.Manager[Row]):
    """Gives each request the fields of its kind, to read and to filter by."""

    def get_queryset(self) -> models.QuerySet[Row]:
        return super().get_queryset().annotate(**{name: models.F(f"kind__{name}") for name in KIND_FIELDS})


class RequestColumns(Amounts):
    id = models.UUIDField(primary_key=True)  # It stays the same whatever is learnt about the request later.
    occurred_at = models.DateTimeField(db_index=True)
    place = unchecked_reference("ledger.Place", null=True)
    kind = unchecked_reference("ledger.RequestKind")
    session = unchecked_reference("ledger.AgentSession", null=True)
    # Whose usage it was before two people were merged. That person's teams, cost centres and seats apply to it.
    former_user = unchecked_reference(settings.AUTH_USER_MODEL, null=True)
    tag_set = unchecked_reference("ledger.TagSet", null=True)
    token_id = models.IntegerField(null=True)  # The access token that first sent it.
    is_unclaimed = models.BooleanField(db_default=False)  # A collector sent it without naming a person.
    web_searches = models.IntegerField()
    summed = models.BooleanField(db_default=False)
    client_usd = usd_field(null=True)
    branch = models.TextField()
    subagent = models.TextField()
    duration_ms = models.BigIntegerField(null=True)
    observed = models.BinaryField()  # What each channel saw; see `observed.py`. Empty in a sum that retention left.

    objects: ClassVar[WithKind[Self]] = WithKind()
    # The manager adds these, and the other fields of the kind.
    column: str
    priced_by: str
    reason: str
    provider: str
    model: str
    reported_model: str
    tier: str
    speed: str
    geo: str
    counted: str
    billing: str
    billing_basis: str
    client_usd_is_exact: bool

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
