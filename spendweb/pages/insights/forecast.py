"""The forecast page."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from pricing.plans.models import Plan
from spendweb.accounts.models import User
from spendweb.insights.forecast.method import MOST_WEEKS
from spendweb.insights.forecast.outlook import Outlook
from spendweb.insights.forecast.what_if import WhatIf
from spendweb.pages.review.scope import explains_bad_queries
from spendweb.pages.ui.charts import GREY, Chart, Series
from spendweb.pages.ui.forms import DayField
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.dimensions import dimension
from spendweb.reports.filters import describe, known_rows, parse_value
from spendweb.reports.periods import Period

SCOPES = ("team", "cost_centre")


class WhatIfForm(forms.Form):
    new_people = forms.IntegerField(label="Number of new people", min_value=0, max_value=100_000, required=False)
    start = DayField(label="From", required=False)
    movers = forms.ModelMultipleChoiceField(User.objects.none(), label="Move these people", required=False)
    plan = forms.ModelChoiceField(Plan.objects.exclude(monthly_fee_usd=None), label="To this plan", required=False)

    def __init__(self, data: Any, active: set[int]) -> None:
        super().__init__(data)
        people = User.objects.filter(pk__in=active, is_bot=False, is_active=True).order_by("email")
        self.fields["movers"].queryset = people  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.cleaned_data.get("movers") and not self.cleaned_data.get("plan"):
            self.add_error("plan", "Choose the plan to which they would move.")

    def what_if(self, today: date) -> WhatIf | None:
        given = self.cleaned_data if self.is_valid() else {}
        if not (given.get("new_people") or given.get("movers")):
            return None
        movers = frozenset(user.pk for user in given["movers"])
        return WhatIf(max(given["start"] or today, today), given["new_people"] or 0, movers, given["plan"])


@require_safe
@explains_bad_queries
def forecast_page(request: HttpRequest) -> HttpResponse:
    viewer, scopes = viewer_of(request), [dimension(name) for name in SCOPES]
    chosen = {each.name: text for each in scopes if (text := request.GET.get(each.name))}
    filters = {name: [parse_value(dimension(name), text, viewer, or_id=True)] for name, text in chosen.items()}
    outlook = Outlook(filters, viewer, timezone.now())
    form = WhatIfForm(request.GET, outlook.active_people) if viewer.sees_people else None
    what_if = form.what_if(outlook.today) if form else None
    context = {
        "outlook": outlook,
        "horizons": outlook.horizons(what_if),
        "past_months": outlook.past_months(),
        "price_changes": list(outlook.price_changes()),
        "chart": _chart(outlook),
        "form": form,
        "what_if": what_if,
        "described": describe(filters),
        "pickers": [
            (each, known_rows(each.named, viewer).order_by("name"), filters.get(each.name, [None])[0])
            for each in scopes
            if each.named and viewer.reads_everything
        ],
    }
    return render(request, "insights/forecast.html", context, status=400 if form and form.errors else 200)


def _chart(outlook: Outlook) -> Chart | None:
    """Whole weeks only, so that neither end of a line drops."""
    if not (trend := outlook.trend):
        return None
    monday = Period.around(outlook.today, "week").first
    first = monday - timedelta(weeks=min(trend.weeks, MOST_WEEKS))
    end = Period.around(outlook.today, "quarter").next().last
    days = {day: amount for day, amount in trend.daily(end).items() if trend.reaches(day)}
    ahead: dict[date, dict[date, float]] = defaultdict(dict)
    for day, amount in days.items():
        ahead[Period.around(day, "week").first][day] = amount
    ranges = {start: trend.range_of(week) for start, week in ahead.items() if len(week) == 7}
    past = [first + timedelta(weeks=number) for number in range((monday - first).days // 7)]
    spent = [sum(outlook.history.amounts.get(day, 0) for day in Period.around(start, "week").days) for start in past]

    def line(name: str, field: str, **options: Any) -> Series:
        return Series(
            name, list(ranges), [round(getattr(each, field), 2) for each in ranges.values()], "line", **options
        )

    edge = {"mode": "lines", "line": {"width": 0}}
    series = [
        Series("Spent", past, [round(amount, 2) for amount in spent], colour=0),
        line("Low", "low", colour=GREY, extra=edge | {"showlegend": False}),
        line("Range", "high", colour=GREY, extra=edge | {"fill": "tonexty", "fillcolor": "rgba(138,147,163,0.2)"}),
        line("Forecast", "expected", dashed=True, colour=0),
    ]
    return Chart("Usage cost by week", series)
