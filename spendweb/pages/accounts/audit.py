"""Searching the audit trail."""

import json
from collections.abc import Iterator
from datetime import tzinfo

from django import forms
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from spendweb.audit.log import record
from spendweb.audit.models import Entry
from spendweb.audit.search import matching_all
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.forms import DayField
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.export import csv_response

PAGE_SIZE = 50


def _areas() -> list[tuple[str, str]]:
    areas = Entry.objects.order_by("area").values_list("area", flat=True).distinct()
    return [("", "Everything"), *((area, area.capitalize()) for area in areas)]


class Search(forms.Form):
    q = forms.CharField(label="Search", max_length=200, required=False, widget=forms.SearchInput)
    area = forms.ChoiceField(choices=_areas, required=False)
    first_day = DayField(label="From", required=False)
    last_day = DayField(label="To", required=False)

    def entries(self) -> QuerySet[Entry]:
        if not self.is_valid():
            return Entry.objects.none()
        given = self.cleaned_data
        filters = {"area": given["area"], "at__date__gte": given["first_day"], "at__date__lte": given["last_day"]}
        return matching_all(given["q"].split()).filter(**{name: value for name, value in filters.items() if value})


@admin_required
def audit_trail(request: HttpRequest) -> HttpResponseBase:
    form = Search(request.GET)
    # The hour at which someone made a token or exported a report tells when they work.
    shows_times = viewer_of(request).sees_people
    if request.GET.get("format") == "csv" and form.is_valid():
        record(request.user, "exports", "exported", "Audit trail")
        headings = ("at", "actor", "area", "action", "subject", "before", "after")
        first, last = form.cleaned_data["first_day"], form.cleaned_data["last_day"] or timezone.localdate()
        filename = f"audit-{first or 'start'}-to-{last}.csv"
        return csv_response(filename, headings, _rows(form.entries(), timezone.get_current_timezone(), shows_times))
    page = Paginator(form.entries(), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "page": page, "shows_times": shows_times}
    return render(request, "accounts/audit.html", context, status=400 if form.errors else 200)


def _rows(entries: QuerySet[Entry], zone: tzinfo, shows_times: bool) -> Iterator[list[str]]:
    for entry in entries.iterator():
        at = entry.at.astimezone(zone)
        sides = ("" if side is None else json.dumps(side, ensure_ascii=False) for side in (entry.before, entry.after))
        when = at.isoformat(timespec="seconds") if shows_times else at.date().isoformat()
        yield [when, entry.actor, entry.area, entry.action, entry.subject, *sides]
