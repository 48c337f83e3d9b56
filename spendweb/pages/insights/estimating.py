"""The estimate page: several models side by side, for a shape that is typed in or taken from history."""

import re
from dataclasses import asdict
from datetime import date
from math import ceil
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from pricing.book.load import current_book
from spendweb.insights.estimate import CACHES, LIMITS, Estimate, Shape, estimate, noon, size_warning, tariff_of
from spendweb.insights.history import history, usual_models, visible_projects
from spendweb.pages.ui.charts import Chart, Series
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports import wording
from spendweb.reports.periods import BadQuery, Period
from spendweb.visibility import Viewer

EXAMPLE = Shape(prefix=15_000, growth=2_000, turns=50, output=500)
EXAMPLE_MODELS = ("claude-sonnet-4-6", "claude-opus-4-8", "gpt-5.5")
MODEL_FIELDS = [f"model{number}" for number in range(1, 6)]
COUNTS = {
    "prefix": "Starting prompt size",
    "growth": "Tokens added per turn",
    "output": "Output per turn",
    "turns": "Turns",
    "attempts": "Attempts or tasks",
}
MOST_POINTS = 200


class _Count(forms.IntegerField):
    widget = forms.TextInput(attrs={"inputmode": "numeric"})

    def __init__(self, name: str, label: str) -> None:
        super().__init__(min_value=LIMITS[name][0], max_value=LIMITS[name][1], required=False, label=label)

    def to_python(self, value: Any) -> int | None:
        """People write 15,000 or 15.000, and these are never fractions."""
        if value and re.fullmatch(r"\d{1,3}([,. ]\d{3})+", value.strip()):
            value = re.sub(r"\D", "", value)
        return super().to_python(value)


class EstimateForm(forms.Form):
    cache = forms.ChoiceField(choices=list(CACHES.items()), required=False, label="Chart with")
    on = forms.DateField(required=False, label="Prices on", widget=forms.DateInput(attrs={"type": "date"}))

    def __init__(self, data: Any, viewer: Viewer) -> None:
        super().__init__(data)
        self.fields["project"] = forms.ModelChoiceField(
            visible_projects(viewer), required=False, label="Fill in from the history of", empty_label="My own sessions"
        )
        self.fields.update({name: _Count(name, label) for name, label in COUNTS.items()})
        for number, name in enumerate(MODEL_FIELDS, 1):
            widget = forms.TextInput(attrs={"list": "model-names", "autocomplete": "off"})
            self.fields[name] = forms.CharField(max_length=300, required=False, label=f"Model {number}", widget=widget)

    def clean_on(self) -> date | None:
        day = self.cleaned_data["on"]
        try:
            return day and Period(day, day).first
        except BadQuery as problem:
            raise forms.ValidationError(str(problem)) from None


@require_safe
def estimate_page(request: HttpRequest) -> HttpResponse:
    viewer = viewer_of(request)
    book, today = current_book(), timezone.localdate(timezone=viewer.zone)
    data = {"cache": "5m"} | request.GET.dict()
    if not any(data.get(name, "").strip() for name in MODEL_FIELDS):
        data |= dict(zip(MODEL_FIELDS, usual_models(viewer, today) or EXAMPLE_MODELS, strict=False))
    form = EstimateForm(data, viewer)
    context: dict[str, Any] = {
        "form": form,
        "model_fields": [form[name] for name in MODEL_FIELDS],
        "known_models": sorted({model for _, model in book.models()}),
    }
    if not form.is_valid():
        return render(request, "insights/estimate.html", context, status=400)

    given = form.cleaned_data
    past = history(viewer, given["project"])
    usual = asdict(past.shape if past else EXAMPLE)
    for name, value in (usual | {"attempts": 1}).items():
        form.fields[name].widget.attrs["placeholder"] = f"{value:,}"
    typed = {name: given[name] for name in usual if given[name] is not None}
    shape, attempts, cache = Shape(**usual | typed), given["attempts"] or 1, given["cache"] or "5m"
    at = noon(given["on"], viewer.zone) if given["on"] else timezone.now()
    tariffs = [tariff_of(book, model, at) for model in dict.fromkeys(filter(None, map(given.get, MODEL_FIELDS)))]
    rows = [(tariff, {kind: estimate(tariff, at, shape, kind, attempts) for kind in CACHES}) for tariff in tariffs]
    context |= {
        "shape": shape,
        "attempts": attempts,
        "day": given["on"] or today,
        "history": past,
        "project": given["project"],
        "filled": [COUNTS[name].lower() for name in usual if name not in typed],
        "caches": CACHES,
        "cache_name": CACHES[cache],
        "rows": rows,
        "warnings": list(filter(None, (size_warning(tariff.model, shape) for tariff in tariffs))),
        "chart": _chart([(tariff.model, estimates[cache]) for tariff, estimates in rows], shape),
    }
    return render(request, "insights/estimate.html", context)


def _chart(estimates: list[tuple[str, Estimate]], shape: Shape) -> Chart | None:
    turns = range(shape.turns, 0, -ceil(shape.turns / MOST_POINTS))[::-1]
    costs = [(model, [found.running_usd[turn - 1] for turn in turns]) for model, found in estimates if not found.reason]
    series = [
        Series(model, list(turns), usd, "line", notes=[wording.usd(each, "estimate") for each in usd])
        for model, usd in costs
    ]
    return Chart("Cost against turns", series, x_title="Turns") if series else None
