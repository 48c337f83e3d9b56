"""The names and labels that many requests have in common. Storing them once makes a request a third smaller."""

from django.db import models

from ingest.ledger.models.fields import Column, PricedBy, reason_choices


class CostType(models.Model):
    column = models.TextField(choices=Column, db_column="col")
    priced_by = models.TextField(choices=PricedBy)
    reason = models.TextField(choices=reason_choices)

    class Meta:
        abstract = True


class ModelAndPrice(CostType):
    agent = models.TextField()
    provider = models.TextField()
    model = models.TextField()  # The price book's name, where it knows the model.
    card_id = models.BigIntegerField(null=True)  # Set exactly where there is a list value.

    class Meta:
        abstract = True


class RequestKind(ModelAndPrice):
    """A row never changes: a request that is priced again points at another one."""

    id = models.BigIntegerField(primary_key=True, db_column="kind_id")  # A hash of the other fields.
    billing = models.TextField()
    billing_basis = models.TextField()  # Which step of the precedence decided `billing`.
    evidence = models.TextField()  # The request's own, else its file's, else its session's.
    declared = models.TextField()  # The first declaration of billing that arrived with it.
    reported_model = models.TextField()
    tier = models.TextField()
    speed = models.TextField()
    geo = models.TextField()
    counted = models.TextField()
    purpose = models.TextField()
    media = models.BooleanField()
    no_plan_sign_in = models.BooleanField()
    client_usd_is_exact = models.BooleanField()

    def __str__(self) -> str:
        return f"{self.agent} {self.model} {self.column}"


KIND_FIELDS = tuple(field.name for field in RequestKind._meta.fields if not field.primary_key)
