"""Where the price book falls short: usage that it has no rate for, and rates that clients disagree with."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

from django.db.models import Count, F, Max, Min, Q, Sum

from ingest.ledger.models import Column, DayRollup, PricedBy, Reason, Request
from ingest.records import Counted
from pricing.book.models import Repricing
from spendweb.reports.periods import midnight
from spendweb.visibility import Viewer

TOLERANCE = Decimal("0.03")
_TOKENS = F("input") + F("cache_read") + F("cache_write") + F("cache_write_long") + F("output")
_NAMES: tuple[str, ...] = ("provider", "model", "agent")
_WANTS_A_RATE = Q(card_id=None) & ~Q(reason=Reason.MISSING) & ~Q(priced_by=PricedBy.EXACT)


@dataclass
class Unrated:
    """A model with usage that has no price."""

    provider: str
    model: str
    first_day: date
    last_day: date
    requests_count: int
    tokens: int
    unpriced_tokens: int
    estimated_tokens: int  # At the client's own figure.
    subscription_tokens: int

    def first_request(self, viewer: Viewer) -> Request | None:
        since = midnight(self.first_day, viewer.zone) - timedelta(days=1)
        requests = Request.objects.filter(_WANTS_A_RATE, kind__provider=self.provider, kind__model=self.model)
        counted = requests.filter(occurred_at__gte=since).exclude(kind__counted=Counted.MISSING)
        return counted.order_by("occurred_at").first()


def shows_figures(viewer: Viewer) -> bool:
    """Whether these lists may show more than names. Their sums could be subtracted from a report's."""
    return viewer.sees_in_full({})


def unrated_models(viewer: Viewer) -> list[Unrated]:
    """The most tokens first, or by name where the viewer is not shown figures."""
    by_column = {
        f"{column}_tokens": Sum(_TOKENS, filter=Q(column=column), default=0)
        for column in (Column.UNPRICED, Column.ESTIMATED, Column.SUBSCRIPTION)
    }
    groups = (
        DayRollup.objects.filter(_WANTS_A_RATE)
        .values("provider", "model")
        .annotate(first_day=Min("day"), last_day=Max("day"), requests_count=Sum("requests"), size=Sum(_TOKENS))
        .annotate(**by_column)
        .filter(size__gt=0)
        .order_by(*(["-size"] if shows_figures(viewer) else []), "provider", "model")
    )
    return [Unrated(tokens=group.pop("size"), **group) for group in map(dict, groups)]


def clouds_without_region() -> list[str]:
    """The providers with usage that is estimated because nobody has stated its region, unless it is being repriced."""
    days = DayRollup.objects.filter(reason=Reason.REGION).exclude(provider__in=Repricing.objects.values("provider"))
    return sorted(days.values_list("provider", flat=True).distinct())


@dataclass
class Disagreement:
    provider: str
    model: str
    agent: str
    billed: bool  # The provider returned the figure; otherwise the client calculated it.
    requests_count: int
    theirs_usd: Decimal
    ours_usd: Decimal  # At list price, which is all that a client can know.

    @property
    def share(self) -> Decimal | None:
        """By how much theirs is above ours. None where ours is free."""
        return self.theirs_usd / self.ours_usd - 1 if self.ours_usd else None


def disagreements(viewer: Viewer, since: datetime) -> list[Disagreement]:
    """Over the requests that have final counts, a price and a cost of their own. The largest difference first."""
    priced = Request.objects.filter(kind__card_id__isnull=False, kind__counted=Counted.PROVIDER)
    groups = (
        priced.filter(occurred_at__gte=since, client_usd__gt=0)
        .values(*_NAMES, billed=F("client_usd_is_exact"))
        .annotate(requests_count=Count("*"), theirs_usd=Sum("client_usd"), ours_usd=Sum("list_value_usd"))
        .order_by(*_NAMES)
    )
    rows = [row for group in groups if (row := Disagreement(**group)).share is None or abs(row.share) > TOLERANCE]
    return sorted(rows, key=lambda row: -abs(row.theirs_usd - row.ours_usd)) if shows_figures(viewer) else rows
