"""Month-end's tables. None of them holds a person's name or points at the ledger."""

from decimal import Decimal

import msgspec
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from spendweb.audit.models import Entry
from spendweb.encryption import EncryptedTextField
from spendweb.finance import providers
from spendweb.finance.readers.bill import Line

DEFAULT_ACCOUNT = "default"
MAX_ACCOUNT_LENGTH = 100


class BillImport(models.Model):
    """One export or fetch, with all its pages."""

    provider = models.TextField()
    account = models.TextField()
    kind = models.TextField()
    is_fetched = models.BooleanField(default=False)
    imported_at = models.DateTimeField()
    first_day = models.DateField()
    last_day = models.DateField()
    has_more = models.BooleanField(default=False)  # Its last page says that another follows.
    digests = ArrayField(models.TextField(), default=list)  # Of its files, to notice one that is sent again.
    last_page_keys = ArrayField(models.TextField(), default=list)  # What it already holds of its last day.

    def __str__(self) -> str:
        return f"{providers.name(self.provider)} {self.kind}, account {self.account}"


class BillDay(models.Model):
    """One day's money, or its token counts. For each account the newest counts, and the older ones are history."""

    bill = models.ForeignKey(BillImport, models.CASCADE, related_name="days")
    day = models.DateField(db_index=True)
    is_money = models.BooleanField()
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["bill", "day", "is_money"], name="bill_day_once")]

    def __str__(self) -> str:
        return str(self.day)

    @property
    def lines(self) -> list[Line]:
        return msgspec.json.decode(self.content, type=list[Line])

    @property
    def total(self) -> Decimal:
        """Dollars or tokens."""
        if self.is_money:
            return sum((line.usd for line in self.lines), Decimal(0))
        return Decimal(sum(count for line in self.lines for count in line.tokens.values()))


class InvoiceLine(models.Model):
    """A part of an invoice that no export holds, typed in by an admin."""

    class Kind(models.TextChoices):
        TOTAL = "total", "Invoice total"
        TAX = "tax", "Tax"
        CREDIT = "credit", "Credit"
        SEATS = "seats", "Seats"
        OTHER = "other", "Other charge"

    provider = models.TextField()
    month = models.DateField()  # Its first day.
    kind = models.TextField(choices=Kind)
    usd = models.DecimalField(max_digits=12, decimal_places=2)  # Negative for a credit.
    note = models.CharField(max_length=200, blank=True)

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {providers.name(self.provider)}, {self.month:%B %Y}"


class AdminKey(models.Model):
    """A provider's admin key, with which its reports are fetched daily."""

    provider = models.TextField()
    account = models.TextField()
    secret = EncryptedTextField()
    next_fetch_at = models.DateTimeField()
    fetched_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    error = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["provider", "account"], name="admin_key_once")]

    def __str__(self) -> str:
        return f"{providers.name(self.provider)} admin key for account {self.account}"


class GapAlert(models.Model):
    """One row: the gap between a bill and the ledger that raises an alert."""

    percent = models.DecimalField(
        "alert when the gap is over (%)",
        max_digits=4,
        decimal_places=1,
        default=5,
        validators=[MinValueValidator(Decimal("0.1")), MaxValueValidator(100)],
    )

    def __str__(self) -> str:
        return f"Alert for a gap over {self.percent}%"

    @classmethod
    def current(cls) -> "GapAlert":
        return cls.objects.filter(pk=1).first() or cls(pk=1)


class Statement(models.Model):
    """One closing of a month. Who did it, and why it was reopened, stay in the audit trail, which erasure cleans."""

    month = models.DateField()  # Its first day.
    version = models.PositiveIntegerField()
    closing = models.ForeignKey(Entry, models.PROTECT, related_name="+")
    reopening = models.ForeignKey(Entry, models.PROTECT, null=True, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["month", "version"], name="statement_version_once"),
            models.UniqueConstraint(fields=["month"], condition=Q(reopening=None), name="month_closed_once"),
        ]

    def __str__(self) -> str:
        return f"Statement for {self.month:%B %Y}, version {self.version}"


class StatementCopy(models.Model):
    """A closed statement's lines and files, which are written once. People can be hidden later, so each has two."""

    statement = models.ForeignKey(Statement, models.PROTECT, related_name="copies")
    is_pooled = models.BooleanField()  # The copy that is shown while people are hidden.
    content = models.BinaryField()  # The StatementContent, as JSON.
    csv = models.BinaryField()  # Both files are gzipped.
    focus = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["statement", "is_pooled"], name="statement_copy_once")]

    def __str__(self) -> str:
        return str(self.statement)
