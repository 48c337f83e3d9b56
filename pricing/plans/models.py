"""Plans, seats and billing rules. Write them through `changes.py`, which also reprices the past that they cover."""

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, Q

_FORWARDS = Q(valid_to=None) | Q(valid_to__gt=F("valid_from"))


class Plan(models.Model):
    name = models.CharField(max_length=200, unique=True)
    agent = models.CharField(max_length=256)
    monthly_fee_usd = models.DecimalField(
        "fee",
        max_digits=10,
        decimal_places=2,
        null=True,
        blank=True,
        validators=[MinValueValidator(0)],
    )
    usage_billed = models.BooleanField(default=False)  # It charges for usage on top of the fee.
    is_default = models.BooleanField("default", default=False)  # Assumed for someone who has no seat.
    notes = models.CharField(max_length=500, blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["agent"],
                condition=Q(is_default=True),
                name="one_default_plan",
                violation_error_message="This agent already has a default plan.",
            )
        ]

    def __str__(self) -> str:
        return self.name


class Seat(models.Model):
    """Of a person's seats for one agent that run at the same time, the latest to start decides the billing."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="seats", verbose_name="person")
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="seats")
    valid_from = models.DateTimeField("from")
    valid_to = models.DateTimeField("until", null=True, blank=True)  # Exclusive.
    # Its own copy, so that a plan's new price leaves earlier months alone.
    monthly_fee_usd = models.DecimalField("fee", max_digits=10, decimal_places=2, validators=[MinValueValidator(0)])

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=_FORWARDS, name="seat_forwards", violation_error_message="The end must be after the start."
            )
        ]

    def __str__(self) -> str:
        return f"{self.plan} for {self.user}"


class BillingRule(models.Model):
    """Of the rules of one kind that cover a request, a person's own beats everyone's, and then the newest decides."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,  # Everyone. An admin can then answer for an agent without learning who uses it.
        blank=True,
        related_name="billing_rules",
        verbose_name="person",
    )
    agent = models.CharField(max_length=256, blank=True)  # Blank covers every agent.
    billing = models.CharField(max_length=20, choices=[("metered", "Pay per use"), ("subscription", "Subscription")])
    only_unknown = models.BooleanField(default=False)  # It applies only where nothing else says how usage is billed.
    # A person's own correction. It replaces what their client or token declared, and loses to what an agent recorded.
    is_declaration = models.BooleanField(default=False, db_default=False)
    valid_from = models.DateTimeField("from", null=True, blank=True)
    valid_to = models.DateTimeField("until", null=True, blank=True)  # Exclusive.

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(valid_from=None) | _FORWARDS,
                name="rule_forwards",
                violation_error_message="The end must be after the start.",
            ),
            models.CheckConstraint(
                condition=Q(user__isnull=False) | Q(only_unknown=True),
                name="only_a_person_is_overruled",
                violation_error_message="A rule for everyone can only cover unknown billing. Choose a person.",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.agent or 'every agent'} is {self.get_billing_display().lower()} for {self.user or 'everyone'}"
