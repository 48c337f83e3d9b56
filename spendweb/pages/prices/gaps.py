"""The pages that show where the price list falls short: unpriced usage, and the cross-check."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from ingest.ledger.models import DayRollup, Reason, Request
from ingest.records import Counted
from pricing.book.load import current_book
from pricing.book.models import Card
from pricing.engine import spellings
from pricing.engine.book import Book
from pricing.engine.suggestions import closest_model
from pricing.engine.tariff import Gap, itemise
from spendweb.pages.accounts.guards import admin_required, lead_required
from spendweb.pages.prices.forms import AliasForm, start_of_today
from spendweb.pages.prices.links import add_url, model_url
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports import price_gaps
from spendweb.reports.price_gaps import Unrated

PAGE_ROWS = 25
CROSS_CHECK_DAYS = ("30", "90", "365")
BEING_REPRICED = "It is being repriced"


@dataclass
class Advice:
    problem: str
    links: dict[str, str] = field(default_factory=dict)  # URLs by label.
    alias: dict[str, str] = field(default_factory=dict)  # The fields of an alias to the closest known model.


@admin_required
def unpriced(request: HttpRequest) -> HttpResponse:
    viewer, book = viewer_of(request), current_book()
    page = Paginator(price_gaps.unrated_models(viewer), PAGE_ROWS).get_page(request.GET.get("page"))
    shows_figures = price_gaps.shows_figures(viewer)
    context = {
        "page": page,
        "rows": [(row, _advice(row, row.first_request(viewer), book, shows_figures)) for row in page],
        "shows_figures": shows_figures,
        "has_unknown_billing": DayRollup.objects.filter(reason=Reason.BILLING_UNKNOWN).exists(),
        "clouds": price_gaps.clouds_without_region(),
    }
    return render(request, "prices/unpriced.html", context)


def _advice(row: Unrated, first: Request | None, book: Book, shows_dates: bool) -> Advice:
    """For the model's earliest request without a price. Once that is fixed, the next cause is shown."""
    if first is None:
        return Advice(BEING_REPRICED)
    provider, at = row.provider, first.occurred_at
    tariff = book.tariff(provider, first.reported_model, at, first.tier, first.speed, first.geo)
    is_sum = first.summed or first.requests != 1 or first.counted == Counted.REMAINDER
    if card := tariff.card_for(first, banded=not is_sum):
        lacking = [line.meter for line in itemise(card, first) if line.rate is None]
        if not lacking:
            return Advice(BEING_REPRICED)
        meters = ", ".join(str(each.verbose_name) for each in Card._meta.fields if each.name in lacking)
        band = f" in prompts over {card.above_tokens:,} tokens" if card.above_tokens else ""
        edit = reverse("price-change", args=["cards", card.id, "edit"])
        return Advice(f"No rate for {meters}{band}", {"Edit the price": edit})

    start = {"valid_from": f"{row.first_day}T00:00" if shows_dates else ""}
    if first.geo and book.tariff(provider, first.reported_model, at, first.tier, first.speed).cards:
        region = add_url("regions", provider=provider, model=row.model, geo=first.geo, **start)
        return Advice(f"No price in the region {first.geo}", {"Add a regional price": region})
    tier, speed = spellings.service(provider, first.tier, first.speed)
    key = {"provider": provider, "model": row.model, "tier": tier, "speed": speed}
    following = Card.objects.filter(**key, withdrawn=False, valid_from__gt=at).order_by("valid_from").first()
    end = f"{timezone.localtime(following.valid_from):%Y-%m-%dT%H:%M}" if following else ""
    links, service = {"Add a price": add_url("cards", **key, **start, valid_to=end)}, f"{tier} {speed}".strip()
    if tariff.gap != Gap.MODEL:
        problem = f"No {service or 'standard'} price" + (" on some dates" if tariff.gap == Gap.DATE else "")
        has_prices = Card.objects.filter(provider=provider, model=row.model).exists()
        return Advice(problem, links | ({"See its prices": model_url(provider, row.model)} if has_prices else {}))
    alias = {"provider": provider, "name": row.model, "valid_from": ""}
    advice = Advice("Not in the price list" + (f" (tier or speed: {service})" if service else ""), links)
    advice.links["Price as another model"] = add_url("aliases", **alias)
    if closest := closest_model(book, provider, row.model, at):
        alias |= {"model": closest[1], "priced_as": "" if closest[0] == provider else closest[0]}
        advice.alias = dict.fromkeys(AliasForm.Meta.fields, "") | alias
    return advice


@lead_required
def cross_check(request: HttpRequest) -> HttpResponse:
    viewer, days = viewer_of(request), request.GET.get("days")
    days = days if days in CROSS_CHECK_DAYS else CROSS_CHECK_DAYS[0]
    context = {
        "rows": price_gaps.disagreements(viewer, start_of_today() - timedelta(days=int(days))),
        "shows_figures": price_gaps.shows_figures(viewer),
        "days": days,
        "choices": CROSS_CHECK_DAYS,
        "tolerance": price_gaps.TOLERANCE,
    }
    return render(request, "prices/cross_check.html", context)
