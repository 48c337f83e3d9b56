"""Fields, choices and indexes that several of the ledger's tables share."""

from django.db import models
from django.db.models.functions import Cast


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


def unchecked_reference(model: str, *, null: bool = False) -> "models.ForeignKey":
    """A reference in a large table: a constraint and an index on each would halve the speed of writing."""
    return models.ForeignKey(model, models.DO_NOTHING, null=null, db_constraint=False, db_index=False, related_name="+")


def usd_field(*, null: bool = False) -> "models.DecimalField":
    return models.DecimalField(max_digits=40, decimal_places=20, null=null)


def hash_of(*fields: str) -> models.Func:
    """Stands for these columns in an index, which long names would otherwise overflow."""
    texts = (Cast(field, models.TextField()) for field in fields)
    template = "hash_array_extended(ARRAY[%(expressions)s], 0)"
    return models.Func(*texts, template=template, output_field=models.BigIntegerField())
