"""Budgets, whose figures are read from the ledger each time, and alerts, which are stored before they are sent."""

import uuid
from decimal import Decimal

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from spendweb.encryption import EncryptedTextField

CENT = Decimal("0.01")
CHANNEL_SECRETS = ("destination", "signing_secret")  # Pages defer them, and so still open if the key is lost.


class Scope(models.TextChoices):
    ORGANISATION = "organisation", "The whole organisation"
    TEAM = "team", "A team"
    PROJECT = "project", "A project"
    USER = "user", "One person or bot"
    EACH_PERSON = "each_person", "Each person separately"


class Meter(models.TextChoices):
    USD = "usd", "Dollars"
    TOKENS = "tokens", "Tokens"


class Period(models.TextChoices):
    DAY = "day", "Calendar day"
    WEEK = "week", "Calendar week"
    MONTH = "month", "Calendar month"
    LAST_HOUR = "last_hour", "The last hour"
    LAST_24H = "last_24h", "The last 24 hours"


class AlertKind(models.TextChoices):
    THRESHOLD = "threshold", "Budget threshold"
    FORECAST = "forecast", "Budget forecast"
    RUNAWAY = "runaway", "Runaway session or bot"
    UNPRICED_MODEL = "unpriced_model", "New model without a price"
    SEAT_ON_API_KEY = "seat_on_api_key", "Seat holder on an API key"
    HELD_USAGE = "held_usage", "Usage held for review"
    FORMAT_DRIFT = "format_drift", "An agent changed its file format"
    BILL_GAP = "bill_gap", "Difference from a provider's bill"
    CONNECTION = "connection", "A device or connector has a problem"


class ChannelKind(models.TextChoices):
    MAIL = "mail", "Email"
    APPRISE = "apprise", "Slack, Teams and others"
    WEBHOOK = "webhook", "Signed webhook"


class DeliveryState(models.TextChoices):
    WAITING = "waiting"
    SENT = "sent"
    FAILED = "failed"
    SKIPPED = "skipped"


def default_thresholds() -> list[int]:
    return [80, 100]


def every_alert_kind() -> list[str]:
    return list(AlertKind.values)


class Channel(models.Model):
    name = models.CharField(max_length=100, unique=True)
    kind = models.CharField(max_length=20, choices=ChannelKind)
    destination = EncryptedTextField()  # Email addresses, or a URL, which is a secret.
    label = models.TextField()  # As much of the destination as may be shown.
    signing_secret = EncryptedTextField(default="")
    alert_kinds = ArrayField(models.CharField(max_length=20, choices=AlertKind), default=every_alert_kind)
    about_people = models.BooleanField(default=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Budget(models.Model):
    name = models.CharField(max_length=200)
    scope = models.CharField(max_length=20, choices=Scope, default=Scope.ORGANISATION)
    team = models.ForeignKey("accounts.Team", models.CASCADE, null=True, blank=True, related_name="budgets")
    project = models.ForeignKey("ledger.Project", models.CASCADE, null=True, blank=True, related_name="budgets")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="budgets")
    filters = models.JSONField(default=dict, blank=True)  # By dimension: the values to which the scope is narrowed.
    meter = models.CharField(max_length=10, choices=Meter, default=Meter.USD)
    limit = models.DecimalField(max_digits=20, decimal_places=4)
    period = models.CharField(max_length=20, choices=Period, default=Period.MONTH)
    measured_only = models.BooleanField(default=False)
    without_cache_reads = models.BooleanField(default=False)
    enforce = models.BooleanField(default=False)
    thresholds = ArrayField(models.PositiveSmallIntegerField(), default=default_thresholds, blank=True)  # Percent.
    forecast_alert = models.BooleanField(default=True)
    channels = models.ManyToManyField(Channel, blank=True, related_name="budgets")  # None means all.
    revision = models.PositiveIntegerField(default=0, editable=False)  # A new limit or measure may alert again.
    runs_out_on = models.DateField(null=True, editable=False)  # By the latest forecast, kept for the list of budgets.

    class Meta:
        ordering = ["name", "pk"]
        constraints = [
            models.CheckConstraint(condition=Q(limit__gt=0), name="budget_limit_positive"),
            *(
                models.CheckConstraint(
                    condition=Q(scope=name, **{f"{name}__isnull": False}) | (~Q(scope=name) & Q(**{name: None})),
                    name=f"budget_{name}_fits_scope",
                )
                for name in ("team", "project", "user")
            ),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/budgets/{self.pk}"


class BudgetOverride(models.Model):
    """Until this time, the budget does not block one person, or anyone."""

    budget = models.ForeignKey(Budget, models.CASCADE, related_name="overrides")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    until = models.DateTimeField()

    def __str__(self) -> str:
        return f"{self.budget} until {self.until}"


class RunawayRule(models.Model):
    """One row. An empty amount switches that test off."""

    usd_per_hour = models.DecimalField(
        max_digits=12, decimal_places=2, null=True, blank=True, default=50, validators=[MinValueValidator(CENT)]
    )
    tokens_per_hour = models.BigIntegerField(
        null=True, blank=True, default=100_000_000, validators=[MinValueValidator(1)]
    )
    times_usual = models.PositiveSmallIntegerField(
        null=True, blank=True, default=5, validators=[MinValueValidator(2), MaxValueValidator(1000)]
    )
    unusual_from_usd = models.DecimalField(
        max_digits=12, decimal_places=2, default=10, validators=[MinValueValidator(CENT)]
    )

    def __str__(self) -> str:
        return "Runaway alerts"

    @classmethod
    def current(cls) -> "RunawayRule":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class AlertSchedule(models.Model):
    """When one kind of alert check last ran. A worker locks the row while it runs that check."""

    name = models.TextField(primary_key=True)
    ran_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class AlertState(models.Model):
    """How far something has alerted already, so that it does not alert twice."""

    key = models.TextField(primary_key=True)
    schedule = models.ForeignKey(AlertSchedule, models.CASCADE, related_name="states")
    level = models.PositiveSmallIntegerField()
    until = models.DateTimeField(null=True)  # Without it, the row goes as soon as the cause has passed.

    def __str__(self) -> str:
        return self.key


class Alert(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)  # Receivers can drop a repeat by it.
    key = models.TextField(null=True, unique=True)  # noqa: DJ001  A hash that lets `raise_alert` store it only once.
    kind = models.CharField(max_length=20, choices=AlertKind)
    created_at = models.DateTimeField(db_index=True)
    title = models.TextField()
    body = models.TextField()
    path = models.TextField()
    facts = models.JSONField(default=dict)
    budget = models.ForeignKey(Budget, models.SET_NULL, null=True, related_name="alerts")
    # Whose usage the alert reveals: one user's, or that of a group too small to be shown while people are hidden.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    is_small_group = models.BooleanField(default=False)

    class Meta:
        ordering = ["-created_at", "title"]

    def __str__(self) -> str:
        return self.title


class Delivery(models.Model):
    """One alert on its way to one channel, or by mail to one person."""

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries")
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="deliveries")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    state = models.CharField(max_length=10, choices=DeliveryState, default=DeliveryState.WAITING)
    attempts = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    problem = models.TextField(default="")  # In our own words, because a library's may quote a secret URL.
    reached = ArrayField(models.TextField(), default=list)  # The email addresses that a retry must leave out.

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["due_at"], condition=Q(state="waiting"), name="delivery_due")]
        constraints = [
            models.CheckConstraint(
                condition=Q(channel__isnull=True) ^ Q(user__isnull=True), name="delivery_has_one_receiver"
            )
        ]

    def __str__(self) -> str:
        return f"{self.alert_id} {self.state}"
