"""Pages that only read the book."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from ingest.ledger.models import DayRollup
from pricing.book.changes import AREA
from pricing.book.editions import OLD_AFTER_DAYS, editions_in_use
from pricing.book.load import current_book
from pricing.book.models import Alias, Card, DatedRow, DefaultRegion, Discount, GeoMultiplier, TimeWindow
from pricing.book.timeline import RowStatus, periods, statuses
from pricing.book.validation import known_providers
from pricing.engine.rows import in_force
from pricing.engine.spellings import model_name, provider_name
from pricing.engine.tariff import Usage
from spendweb.audit.models import Entry
from spendweb.pages.accounts.guards import admin_required, lead_required
from spendweb.pages.prices.links import home_of
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.price_gaps import clouds_without_region

PAGE_ROWS = 40
_FIRST_PROVIDERS = ("anthropic", "openai", "google")


class Search(forms.Form):
    q = forms.CharField(label="Model", required=False, max_length=300, widget=forms.SearchInput)
    provider = forms.CharField(required=False, widget=forms.Select)
    own = forms.BooleanField(label="Only custom prices", required=False)


def price_list(request: HttpRequest) -> HttpResponse:
    now, book, form = timezone.now(), current_book(), Search(request.GET)
    providers = sorted({provider for provider, _ in book.models()})
    form.fields["provider"].widget.choices = [("", "All"), *zip(providers, providers, strict=True)]
    models = _found(form.cleaned_data) if form.is_valid() else []
    in_use = _in_use(request)
    for model in models:
        model["in_use"] = (model["provider"], model["model"]) in in_use
    models.sort(key=lambda m: (not m["in_use"], m["provider"] not in _FIRST_PROVIDERS, m["provider"], m["model"]))
    page = Paginator(models, PAGE_ROWS).get_page(request.GET.get("page"))
    cards = list(Card.objects.filter(model__in=[model["model"] for model in page], tier="", speed="", above_tokens=0))
    for model in page:
        timeline = periods(card for card in cards if (card.provider, card.model) == (model["provider"], model["model"]))
        model["changes_at"] = next((period.start for period in timeline if period.start > now), None)
        model["card"] = book.tariff(model["provider"], model["model"], now).card_for(Usage())
    editions = editions_in_use()
    is_old = bool(editions) and (now.date() - editions[0].published).days > OLD_AFTER_DAYS
    context = {"form": form, "page": page, "editions": editions, "is_old": is_old}
    return render(request, "prices/list.html", context)


def _found(search: dict[str, Any]) -> list[dict[str, Any]]:
    """Every word is in the model's name or provider, or the whole is an alias. A dot and a dash are alike."""
    cards = Card.objects.filter(withdrawn=False)
    if search["provider"]:
        cards = cards.filter(provider=search["provider"])
    models = cards.values("provider", "model").annotate(own=Count("pk", filter=Q(shipped=False)))
    aliased = {(a.seller, a.model) for a in Alias.objects.filter(name=model_name(search["q"]), withdrawn=False)}
    words = search["q"].lower().replace(".", "-").split()

    def matches(provider: str, model: str) -> bool:
        return (provider, model) in aliased or all(word in f"{provider} {model}".replace(".", "-") for word in words)

    return [dict(m) for m in models if matches(m["provider"], m["model"]) and (m["own"] or not search["own"])]


def _in_use(request: HttpRequest) -> set[tuple[str, str]]:
    """In the last 30 days: by the organisation, or for a member by themselves."""
    viewer = viewer_of(request)
    days = DayRollup.objects.filter(day__gte=timezone.localdate() - timedelta(days=30))
    visible = days if viewer.reads_everything else days.filter(viewer.owners())
    return set(visible.values_list("provider", "model").distinct())


def model_page(request: HttpRequest) -> HttpResponse:
    provider, model = provider_name(request.GET.get("provider", "")), model_name(request.GET.get("model", ""))
    if "\0" in provider + model:
        raise Http404
    now = timezone.now()
    cards = list(Card.objects.filter(provider=provider, model=model))
    if not cards:
        aliases = Alias.objects.filter(Q(name=model) | Q(model=model), provider=provider, withdrawn=False)
        if (alias := aliases.first()) and (alias.seller, alias.model) != (provider, model):
            return redirect(home_of(alias))
        return render(request, "prices/no_model.html", {"provider": provider, "model": model}, status=404)

    timeline = periods(card for card in cards if not card.variant)
    context = {
        "provider": provider,
        "model": model,
        "now": now,
        "timeline": timeline,
        "today": next((period for period in timeline if period.holds(now)), None),
        "current": in_force((card for card in cards if not card.variant and not card.withdrawn), now),
        "cards": _shown(cards, now),
        "aliases": _shown((alias for alias in Alias.objects.filter(model=model) if alias.seller == provider), now),
        "regions": _shown(GeoMultiplier.objects.filter(provider=provider, model__in=[model, ""]), now)[::-1],
        "windows": _shown(TimeWindow.objects.filter(provider=provider, model=model), now),
    }
    return render(request, "prices/model.html", context)


def _shown(rows: Iterable[DatedRow], now: datetime) -> list[RowStatus]:
    """Without the rows that a newer book dropped, because no admin can restore those."""
    return statuses((row for row in rows if not row.withdrawn or row.pinned or not row.shipped), now)


@lead_required
def discounts(request: HttpRequest) -> HttpResponse:
    context = {"discounts": statuses(Discount.objects.all(), timezone.now()), "providers": known_providers()}
    return render(request, "prices/discounts.html", context)


@lead_required
def cloud_regions(request: HttpRequest) -> HttpResponse:
    context = {"regions": statuses(DefaultRegion.objects.all(), timezone.now()), "clouds": clouds_without_region()}
    return render(request, "prices/cloud_regions.html", context)


@admin_required
def history(request: HttpRequest) -> HttpResponse:
    form, entries = Search(request.GET), Entry.objects.filter(area=AREA)
    entries = entries.filter(subject__icontains=form.cleaned_data["q"]) if form.is_valid() else entries.none()
    page, viewer = Paginator(entries, PAGE_ROWS).get_page(request.GET.get("page")), viewer_of(request)
    rows = [(entry, isinstance(viewer.moment(entry.at), datetime)) for entry in page]
    return render(request, "prices/history.html", {"form": form, "page": page, "rows": rows})
