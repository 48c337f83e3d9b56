"""Checks a dated row before it is stored."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from decimal import Decimal
from difflib import get_close_matches
from itertools import pairwise

from django.core.exceptions import ValidationError

from pricing.book.load import plain
from pricing.book.models import Alias, Card, DatedRow, DefaultRegion, GeoMultiplier, TimeWindow
from pricing.engine import spellings
from pricing.engine.rows import ALWAYS, GLOBAL, TOKEN_METERS, span

LATEST = datetime(2200, 1, 1, tzinfo=UTC)
# No rate in the built-in book is this low, and every real rate is if it is written per token.
SUSPECT_USD_PER_MTOK = Decimal("0.001")
LOW_RATE = "low_rate"
CLOUD_REGION = re.compile(rf"{GLOBAL}|us|eu|[a-z]+(-[a-z]+)+-?\d+")
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def respell(row: DatedRow) -> None:
    """Put its names in the spelling by which the engine looks them up."""
    row.provider = spellings.provider_name(row.provider)
    fields = vars(row)
    for name in fields.keys() & {"model", "name"}:
        fields[name] = spellings.model_name(fields[name])
    if "priced_as" in fields:
        fields["priced_as"] = spellings.provider_name(fields["priced_as"])
    if "tier" in fields:
        fields["tier"], fields["speed"] = spellings.service(row.provider, fields["tier"], fields["speed"])
    if "geo" in fields:
        fields["geo"] = spellings.region(fields["geo"])


def check_row(row: DatedRow) -> None:
    respell(row)
    row.clean_fields()
    for name, value in vars(row).items():
        if isinstance(value, str) and CONTROL_CHARACTER.search(value):
            raise ValidationError({name: "This holds a character that cannot be printed."})
    for name in ("valid_from", "valid_to"):
        if (instant := getattr(row, name)) and not ALWAYS <= instant < LATEST:
            raise ValidationError({name: f"The year must be between {ALWAYS.year} and {LATEST.year - 1}."})
    if row.valid_to and row.valid_to <= row.valid_from:
        raise ValidationError({"valid_to": "The end must be after the start."})
    if isinstance(row, Card) and not row.above_tokens and all(getattr(row, meter) is None for meter in row.TERMS):
        raise ValidationError({"input": "Enter at least one rate. For a free model, enter 0."})
    if isinstance(row, GeoMultiplier) and row.geo == GLOBAL:
        raise ValidationError({"geo": "The global price is the model’s own price. Change that instead."})
    if isinstance(row, DefaultRegion) and row.provider not in spellings.REGIONAL_CLOUDS:
        raise ValidationError({"provider": f"Choose one of: {', '.join(spellings.REGIONAL_CLOUDS)}."})
    if isinstance(row, DefaultRegion) and not CLOUD_REGION.fullmatch(row.geo):
        raise ValidationError({"geo": "Enter global, or a region as the cloud writes it, such as us-east5."})
    if isinstance(row, TimeWindow):
        for hours in row.hours:
            try:
                span(hours)
            except ValueError:
                raise ValidationError({"hours": f"Write {hours} like 01:00-04:00."}) from None


def known_providers() -> set[str]:
    priced = {name for table in (Card, Alias) for name in table.objects.values_list("provider", flat=True).distinct()}
    return priced.union(spellings.GATEWAYS)


def check_names(row: DatedRow) -> None:
    """Refuses a row that could match no request. Only a price or an alias can introduce a provider or a name."""
    if isinstance(row, Alias) and not Card.objects.filter(provider=row.seller, model=row.model).exists():
        remedy = "Choose one of its models, or enter the provider that has this one under “Model’s provider”"
        raise ValidationError({"model": f"{row.seller} has no price for {row.model}. {remedy}."})
    if isinstance(row, Card | Alias | DefaultRegion):
        return
    if row.provider not in (providers := known_providers()):
        closest = get_close_matches(row.provider, providers, 1)
        remedy = f"Did you mean {closest[0]}?" if closest else "Add a price for one of its models first."
        raise ValidationError({"provider": f"No price has the provider “{row.provider}”. {remedy}"})
    if (model := getattr(row, "model", "")) and not Card.objects.filter(provider=row.provider, model=model).exists():
        raise ValidationError({"model": f"{row.provider} has no price for {model}. Choose one of its models."})


def check_sequence(rows: Iterable[DatedRow]) -> None:
    """Rows of one key and origin may not start together, nor run past the next one's start."""
    for first, second in pairwise(sorted(rows, key=lambda row: row.valid_from)):
        kind = first._meta.verbose_name
        if first.valid_from == second.valid_from:
            taken = f"Another {kind} for {first} starts at {in_utc(first.valid_from)}"
            raise ValidationError({"valid_from": f"{taken}. Edit that one instead."})
        if first.valid_to and first.valid_to > second.valid_from:
            overlap = f"one runs until {in_utc(first.valid_to)} and the next starts at {in_utc(second.valid_from)}"
            raise ValidationError({"valid_from": f"This overlaps another {kind} for {first}: {overlap}."})


def question_low_rates(card: Card) -> None:
    """Raises for each rate that looks like a price per token. Skip it once the author has confirmed them."""
    doubts = {
        meter: ValidationError(
            f"{plain(rate):f} looks like a price per token. Per million tokens that is {plain(rate * 10**6):f}.",
            code=LOW_RATE,
        )
        for meter in TOKEN_METERS
        if (rate := getattr(card, meter)) and 0 < rate < SUSPECT_USD_PER_MTOK
    }
    if doubts:
        raise ValidationError(doubts)


def in_utc(instant: datetime) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
