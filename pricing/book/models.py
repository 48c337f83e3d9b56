"""The price book's tables. A price is marked as withdrawn and never deleted, because requests point at it."""

import uuid
from datetime import datetime
from decimal import Decimal
from typing import ClassVar, Self

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import F, Min, Q, QuerySet

from pricing.engine.rows import METERS

MAX_RATE = 100_000
_ORDINARY = "Leave blank for the standard one."


def _name(
    help_text: str = "", *, label: str | None = None, blank: bool = False, length: int = 60
) -> "models.CharField[str, str]":
    return models.CharField(label, max_length=length, blank=blank, help_text=help_text)


def _rate(label: str, unit: str = "million tokens") -> "models.DecimalField[Decimal | None, Decimal | None]":
    return models.DecimalField(
        label,
        max_digits=16,
        decimal_places=10,
        null=True,
        blank=True,
        validators=[MinValueValidator(0, "A rate cannot be negative."), MaxValueValidator(MAX_RATE)],
        help_text=f"USD per {unit}",
    )


def _factor() -> "models.DecimalField[Decimal, Decimal]":
    return models.DecimalField(
        "multiplier",
        max_digits=7,
        decimal_places=4,
        validators=[MinValueValidator(0)],
        help_text="It applies to token rates: 1.1 is 10% more.",
    )


def _dated_once(name: str, *key: str) -> list[models.BaseConstraint]:
    return [
        models.UniqueConstraint(fields=[*key, "shipped", "valid_from"], condition=Q(withdrawn=False), name=name),
        models.CheckConstraint(
            condition=Q(valid_to=None) | Q(valid_to__gt=F("valid_from")),
            name=f"{name}_forwards",
            violation_error_message="The end must be after the start.",
        ),
    ]


class DatedRow(models.Model):
    KEY: ClassVar[tuple[str, ...]]  # Rows that agree in these follow one another in time.
    TERMS: ClassVar[tuple[str, ...]]  # What the row says.

    provider = _name("Who bills, such as anthropic, openai, bedrock or vertex.", length=200)
    valid_from = models.DateTimeField("from")
    valid_to = models.DateTimeField("until", null=True, blank=True, help_text="Leave blank for no end date.")
    source = models.CharField(max_length=500, blank=True, help_text="Where the figure comes from.")
    checked_on = models.DateField(null=True, blank=True)
    shipped = models.BooleanField("built-in", default=False, editable=False)
    withdrawn = models.BooleanField(default=False, editable=False)
    pinned = models.BooleanField(default=False, editable=False)  # Built in, but ended or removed by an admin.
    book_valid_to = models.DateTimeField(null=True, editable=False)  # While pinned, the end that the book gives it.
    replaces_id = models.BigIntegerField(null=True, editable=False)  # The built-in row that this one is an edit of.

    class Meta:
        abstract = True

    @property
    def key(self) -> tuple[object, ...]:
        return tuple(getattr(self, name) for name in self.KEY)

    def same_key(self) -> QuerySet[Self]:
        """The built-in and custom rows that follow or replace one another in time."""
        return type(self)._default_manager.filter(**dict(zip(self.KEY, self.key, strict=True)), withdrawn=False)

    def siblings(self) -> QuerySet[Self]:
        """The other rows of its key and origin."""
        return self.same_key().filter(shipped=self.shipped).exclude(pk=self.pk)

    def next_start(self) -> datetime | None:
        later = self.siblings().filter(valid_from__gt=self.valid_from)
        start: datetime | None = later.aggregate(start=Min("valid_from"))["start"]
        return start


class Card(DatedRow):
    KEY = ("provider", "model", "tier", "speed", "above_tokens")
    TERMS = METERS

    model = _name("Exactly as requests report it. Letter case does not matter.", length=300)
    tier = _name(f"Such as batch, flex or priority. {_ORDINARY}", blank=True)
    speed = _name(f"Such as fast. {_ORDINARY}", blank=True)
    above_tokens = models.PositiveIntegerField(
        "for prompts over", default=0, help_text="In tokens, cached ones included. 0 unless it is a long-prompt price."
    )
    input = _rate("input")
    cache_read = _rate("cache read")
    cache_write = _rate("cache write")
    cache_write_long = _rate("long cache write")
    output = _rate("output")
    web_search = _rate("web search", "thousand searches")

    class Meta:
        constraints = _dated_once("card_once", "provider", "model", "tier", "speed", "above_tokens")
        verbose_name = "price"

    def __str__(self) -> str:
        return f"{self.provider} {self.model}" + (f" ({self.variant})" if self.variant else "")

    @property
    def variant(self) -> str:
        band = f"prompts over {self.above_tokens:,} tokens" if self.above_tokens else ""
        return ", ".join(filter(None, (self.tier, self.speed, band)))


class Alias(DatedRow):
    KEY = ("provider", "name")
    TERMS = ("model", "priced_as", "tier", "speed", "geo")

    name = _name("Exactly as requests report it.", label="reported name", length=300)
    model = _name("The model whose prices apply.", length=300)
    priced_as = _name(
        "Only for a gateway: the provider that has the model.", label="model’s provider", blank=True, length=200
    )
    tier = _name("Only where the name implies one, such as batch.", blank=True)
    speed = _name("Only where the name implies one, such as fast.", blank=True)
    geo = models.CharField(
        "region", max_length=60, blank=True, help_text="Only where the name implies one, such as us or global."
    )

    class Meta:
        constraints = _dated_once("alias_once", "provider", "name")
        verbose_name_plural = "aliases"

    def __str__(self) -> str:
        return f"{self.provider} {self.name}"

    @property
    def seller(self) -> str:
        return self.priced_as or self.provider


class GeoMultiplier(DatedRow):
    KEY = ("provider", "model", "geo")
    TERMS = ("factor",)

    model = _name("Leave blank for every model without a multiplier of its own.", blank=True, length=300)
    geo = models.CharField("region", max_length=60, help_text="Such as us or eu. * is any region but global.")
    factor = _factor()

    class Meta:
        constraints = _dated_once("geo_once", "provider", "model", "geo")
        verbose_name = "regional price"

    def __str__(self) -> str:
        return f"{self.provider} {self.model or 'models'} in {self.geo}"


class TimeWindow(DatedRow):
    KEY = ("provider", "model")
    TERMS = ("weekdays", "hours", "holidays", "factor")

    model = _name(length=300)
    weekdays = ArrayField(
        models.PositiveSmallIntegerField(validators=[MinValueValidator(1), MaxValueValidator(7)]),
        help_text="Monday is 1, so working days are 1,2,3,4,5.",
    )
    hours = ArrayField(models.CharField(max_length=11), help_text="In UTC, such as 01:00-04:00,06:00-10:00.")
    holidays = ArrayField(models.DateField(), blank=True, default=list, help_text="Days on which it does not apply.")
    factor = _factor()

    class Meta:
        constraints = _dated_once("time_window_once", "provider", "model")
        verbose_name = "time-of-day price"

    def __str__(self) -> str:
        return f"{self.provider} {self.model}"


class Discount(DatedRow):
    KEY = ("provider",)
    TERMS = ("percent",)

    percent = models.DecimalField(
        max_digits=6,
        decimal_places=3,
        validators=[MinValueValidator(0), MaxValueValidator(100)],
        help_text="Percent off the list price: 15 is 15% off.",
    )

    class Meta:
        constraints = _dated_once("discount_once", "provider")

    def __str__(self) -> str:
        return self.provider


class DefaultRegion(DatedRow):
    KEY = ("provider",)
    TERMS = ("geo",)

    geo = _name("Such as us-east5, eu-west-1 or global.", label="region")

    class Meta:
        constraints = _dated_once("default_region_once", "provider")
        verbose_name = "cloud region"

    def __str__(self) -> str:
        return self.provider


TABLES: tuple[type[DatedRow], ...] = (Card, Alias, GeoMultiplier, TimeWindow, Discount, DefaultRegion)


class Edition(models.Model):
    """A price book that was loaded. The latest complete one is in use, with the partial ones that came after it."""

    published = models.DateField()
    digest = models.CharField(max_length=64)
    credit = models.TextField()
    uploaded = models.BooleanField()
    is_partial = models.BooleanField(default=False)  # It named only some of the models.

    def __str__(self) -> str:
        return str(self.published)


class Revision(models.Model):
    """One row, whose stamp changes with prices or billing. It is random, so that a rollback cannot repeat one."""

    stamp = models.UUIDField(default=uuid.uuid4)

    def __str__(self) -> str:
        return str(self.stamp)


class Repricing(models.Model):
    """Requests that a change may have left with the wrong value. Empty fields do not narrow them."""

    cause = models.TextField()  # Shown to whoever reads prices, so it names no person.
    provider = models.TextField(default="")
    names = ArrayField(models.TextField(), default=list)  # Of models and aliases.
    user_id = models.BigIntegerField(null=True)
    agent = models.TextField(default="")
    start = models.DateTimeField(null=True)
    end = models.DateTimeField(null=True)

    total = models.BigIntegerField(null=True)  # Counted when the work begins.
    done = models.BigIntegerField(default=0)
    reached_at = models.DateTimeField(null=True)  # With `reached_id`, the last request of the last chunk.
    reached_id = models.UUIDField(null=True)

    def __str__(self) -> str:
        return self.cause

    @property
    def percent_done(self) -> int:
        return min(100, 100 * self.done // self.total) if self.total else 0
