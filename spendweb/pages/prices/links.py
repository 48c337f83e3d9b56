"""URLs of the price pages. Names go in the query string, because a model's may hold any character."""

from django.urls import reverse

from pricing.book.models import Alias, Card, DatedRow, DefaultRegion, Discount, GeoMultiplier, TimeWindow

KINDS: dict[str, type[DatedRow]] = {
    "cards": Card,
    "aliases": Alias,
    "regions": GeoMultiplier,
    "windows": TimeWindow,
    "discounts": Discount,
    "clouds": DefaultRegion,
}


def kind_of(row: DatedRow) -> str:
    return next(kind for kind, table in KINDS.items() if isinstance(row, table))


def model_url(provider: str, model: str) -> str:
    return reverse("price-model", query={"provider": provider, "model": model})


def add_url(kind: str, **initial: str) -> str:
    return reverse("price-add", args=[kind], query=initial)


def home_of(row: DatedRow) -> str:
    """The page that lists the row."""
    if isinstance(row, Discount):
        return reverse("price-discounts")
    if isinstance(row, DefaultRegion):
        return reverse("price-cloud-regions")
    if isinstance(row, Alias):
        return model_url(row.seller, row.model)
    model = getattr(row, "model", "")
    return model_url(row.provider, model) if model else reverse("prices", query={"provider": row.provider})
