"""Filters and components for every page: `{% load ui %}`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import template
from django.core.paginator import Page
from django.template import Context
from django.template.defaultfilters import stringfilter

from spendweb.pages.ui import columns
from spendweb.pages.ui import navigation as links
from spendweb.pages.ui.charts import Chart
from spendweb.pages.ui.zone import organisation_of
from spendweb.reports import wording
from spendweb.reports.columns import COLUMNS

register = template.Library()


def _add_filter(words: Callable[..., str]) -> None:
    @register.filter
    @wraps(words)
    def in_words(value: object, *more: str) -> str:
        # Templates turn a missing variable into "", which is as unknown as None.
        return words(None if value == "" else value, *more)


for _words in (wording.usd, wording.rate, wording.tokens, wording.percent, wording.duration):
    _add_filter(_words)
register.filter("project_name", stringfilter(wording.project))
register.simple_tag(wording.days, name="day_range")


@register.inclusion_tag("components/navigation.html", takes_context=True)
def navigation(context: Context) -> dict[str, Any]:
    request = context["request"]
    kept = getattr(context.get("scope"), "carried", "")  # The period and filters of the page, if it has any.
    return {"user": request.user, "kept": kept, **links.navigation(request.user, request.path)}


@register.inclusion_tag("components/footer.html", takes_context=True)
def footer(context: Context) -> dict[str, Any]:
    return {"organisation": organisation_of(context["request"]), "viewer": context.get("viewer")}


@register.inclusion_tag("components/chart.html")
def chart(chart: Chart) -> dict[str, Any]:
    return {"title": chart.title, "figure": chart.figure()}


@register.inclusion_tag("components/pagination.html", takes_context=True)
def pagination(context: Context, page: "Page[Any]", parameter: str = "page", anchor: str = "") -> dict[str, Any]:
    """Previous and next, keeping the rest of the query string."""

    def link(number: int) -> str:
        query = context["request"].GET.copy()
        query[parameter] = str(number)
        return f"?{query.urlencode()}{'#' if anchor else ''}{anchor}"

    return {
        "page": page,
        "anchor": anchor,
        "previous": page.has_previous() and link(page.number - 1),
        "next": page.has_next() and link(page.number + 1),
    }


@register.inclusion_tag("review/cost_types.html")
def cost_types() -> dict[str, Any]:
    """The line that explains measured, estimated, subscription and unpriced."""
    return {"columns": COLUMNS.values()}


register.simple_tag(columns.heads, name="column_heads")
register.simple_tag(columns.cells, name="column_cells")
