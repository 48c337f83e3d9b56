"""What a page is looking at. All of it is in the URL, so a link reproduces the view."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, wraps
from typing import Any, cast
from urllib.parse import quote_plus

from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from spendweb.accounts.models import User
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.review.filters import Filter, read_filter, read_filters
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports import wording
from spendweb.reports.comparison import opening_week
from spendweb.reports.filters import spell
from spendweb.reports.periods import EARLIEST_DAY, BadQuery, Period, Unit
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import TooFewPeople, Viewer

UNITS: tuple[Unit, ...] = ("week", "month", "quarter")
SORT = re.compile(r"[\w:.-]+_sort")
VIEW_OPTIONS = ("show", "stack")  # They, the sorts and the filters stay as one moves through time.


@dataclass(frozen=True)
class Scope:
    request: HttpRequest
    user: User
    viewer: Viewer
    today: date
    period: Period
    subject: Filter | None  # The filter that the path stands for.
    chosen: tuple[Filter, ...]  # Those of the query string.
    has_period: bool = True  # False where no period was asked for and none could be chosen.
    never_used: bool = False  # No period was asked for, and none has usage.
    refusal: TooFewPeople | None = None  # No period was asked for, and all of them together hold too few people.

    @cached_property
    def filters(self) -> dict[str, list[Any]]:
        return {each.dimension: [each.value] for each in (*self.chosen, self.subject) if each}

    def query(self, *group_by: str) -> ReportQuery:
        return ReportQuery.over(self.period, self.viewer.zone, *group_by, **self.filters)

    @cached_property
    def sees_each_request(self) -> bool:
        """Whether lists of sessions and requests would hold all that these figures do."""
        return self.viewer.sees_in_full(self.viewer.restrict(self.filters))

    def option(self, name: str, choices: Collection[str], default: str) -> str:
        value = self.request.GET.get(name) or default
        if value not in choices:
            raise BadQuery(f"“{name}” takes one of: {', '.join(choices)}.")
        return value

    def page_number(self) -> int:
        text = self.request.GET.get("page") or "1"
        if not (text.isascii() and text.isdigit() and len(text) < 6 and int(text)):
            raise BadQuery("A page is a number from 1 to 99999.")
        return int(text)

    @cached_property
    def state(self) -> dict[str, str]:
        """The query string of this view with its dates pinned, and without page numbers."""
        kept = {
            name: text for name, text in self.request.GET.dict().items() if name in VIEW_OPTIONS or SORT.fullmatch(name)
        }
        return self._dates | {each.dimension: spell(each.value) for each in self.chosen} | kept

    @property
    def _dates(self) -> dict[str, str]:
        return _spell_period(self.period) if self.has_period else {}

    @property
    def carried(self) -> str:
        """The period and the chosen filters, as a query string for a link to another page."""
        return _query_string(self._dates | {each.dimension: spell(each.value) for each in self.chosen}).rstrip("?")

    def url(self, **changes: str | None) -> str:
        """This page with some parameters changed, or removed by None."""
        return _query_string(self.state | changes)

    def url_for(self, period: Period) -> str:
        return self.url(**dict.fromkeys(_spell_period(self.period)) | _spell_period(period))

    def url_at(self, path: str, **changes: str | None) -> str:
        """Another page, over the same period and with the same filters."""
        filters = {dimension: spell(value) for dimension, (value,) in self.filters.items()}
        return path + _query_string(self._dates | filters | changes)

    @property
    def dates(self) -> str:
        first, last = self.period.first, self.period.last
        if self.period.unit == "month":
            return f"{first:%B %Y}"
        if self.period.unit == "quarter":
            return f"Q{(first.month + 2) // 3} {first.year}"
        return wording.days(first, last)

    @property
    def relative_name(self) -> str:
        if unit := self.period.unit:
            current = Period.around(self.today, unit)
            return {current: f"This {unit}", current.previous(): f"Last {unit}"}.get(self.period, "")
        return ""

    @property
    def is_unfinished(self) -> bool:
        return self.period.last >= self.today

    @property
    def has_begun(self) -> bool:
        return self.period.first <= self.today

    @property
    def controls(self) -> dict[str, Any]:
        period, anchor = self.period, min(self.period.last, self.today)
        has_previous = period.first - EARLIEST_DAY > period.last - period.first
        return {
            "previous": has_previous and self.url_for(period.previous()),
            "next": not self.is_unfinished and self.url_for(period.next()),
            "units": [(unit, self.url_for(Period.around(max(anchor, date(2000, 1, 3)), unit))) for unit in UNITS],
            "kept": [(name, text) for name, text in self.state.items() if name not in _spell_period(period)],
        }

    @property
    def chips(self) -> list[tuple[Filter, str, str]]:
        """Each chosen filter, the URL without it, and its own page."""
        return [
            (
                each,
                self.url(**{each.dimension: None}),
                each.page_url and self.url_at(each.page_url, **{each.dimension: None}),
            )
            for each in self.chosen
        ]


def read_scope(request: HttpRequest, dimension: str = "", value: object = None, whole: Period | None = None) -> Scope:
    """`dimension` and `value` give the page's subject. Raises BadQuery; see `explains_bad_queries`.

    Where the address names no period, the scope covers `whole`, or else the latest full week with usage.
    """
    user, viewer = signed_in(request), viewer_of(request)
    today = timezone.localdate(timezone=viewer.zone)
    try:
        subject = read_filter(dimension, str(value), viewer) if dimension else None
    except BadQuery:
        raise Http404 from None
    chosen, period = read_filters(request.GET, viewer, but=dimension), _read_period(request, today)
    shown = period or whole or Period.around(today, "week").previous()
    scope = Scope(request, user, viewer, today, shown, subject, chosen, has_period=bool(period))
    if period or whole:
        return scope
    try:
        week = opening_week(scope.filters, viewer, today)
    except TooFewPeople as refusal:
        return replace(scope, refusal=refusal)
    return replace(scope, period=week, has_period=True) if week else replace(scope, never_used=True)


def _read_period(request: HttpRequest, today: date) -> Period | None:
    first, last, on = (_read_date(request, name) for name in ("from", "to", "on"))
    if first or last:
        if not first:
            raise BadQuery("The range needs a first day. Choose a “From” date.")
        return Period(first, last or max(first, today))
    unit = request.GET.get("period")
    if unit and unit not in UNITS:
        raise BadQuery(f"“period” takes one of: {', '.join(UNITS)}.")
    return Period.around(on or today, cast(Unit, unit or "week")) if unit or on else None


def _read_date(request: HttpRequest, name: str) -> date | None:
    text = request.GET.get(name, "").strip()
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise BadQuery(f"“{name}” is not a date of the calendar. Write it like 2026-03-31.") from None


def _spell_period(period: Period) -> dict[str, str]:
    if period.unit:
        return {"period": period.unit, "on": str(period.first)}
    return {"from": str(period.first), "to": str(period.last)}


def _query_string(parameters: Mapping[str, str | None]) -> str:
    return "?" + "&".join(
        f"{quote_plus(name, safe=':')}={quote_plus(text)}" for name, text in parameters.items() if text
    )


def explains_bad_queries(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def explained(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return view(request, *args, **kwargs)
        except BadQuery as problem:
            return render(request, "review/bad_query.html", {"problem": problem}, status=400)

    return explained
