"""Filters and tags of the price pages, some of which other pages use too: `{% load prices_tags %}`."""

import calendar
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from django import template
from django.utils import timezone

from ingest.ledger.models import Column
from ingest.ledger.preview import Preview
from pricing.book.changes import Edit
from pricing.book.load import plain
from pricing.book.models import DatedRow
from pricing.engine.rows import ALWAYS, METERS
from spendweb.pages.prices import links, progress
from spendweb.reports import wording
from spendweb.visibility import NO_PREVIEW

register = template.Library()
register.simple_tag(links.model_url, name="model_prices_url")
register.filter("price_kind", links.kind_of)
register.filter("price_home", links.home_of)
register.inclusion_tag("prices/progress.html", name="repricing_progress")(progress.waiting)


@register.filter
def moment(at: datetime | None) -> str:
    """With the time unless it is midnight. Empty for no end, and for a start that covers all the past."""
    if at is None or at == ALWAYS:
        return ""
    local = timezone.localtime(at)
    return f"{local.day} {local:%b %Y}" + ("" if local.time() == time.min else f", {local:%H:%M}")


@register.simple_tag
def date_span(start: datetime, end: datetime | None) -> str:
    first, last = moment(start), moment(end)
    if first:
        return f"{first} until {last}" if last else f"From {first}"
    return f"Until {last}" if last else "Always"


@register.filter
def figure(number: Decimal) -> str:
    return f"{plain(number):f}"


@register.filter
def weekdays(numbers: list[int]) -> str:
    return ", ".join(calendar.day_abbr[number - 1] for number in numbers)


@register.filter
def days(dates: list[date]) -> str:
    return ", ".join(wording.days(day, day) for day in dates)


@register.filter
def terms(row: DatedRow) -> dict[str, str]:
    """The row's dates and values, by label."""
    shown = {"Dates": date_span(row.valid_from, row.valid_to)}
    for field in row._meta.fields:
        if field.name in row.TERMS and (value := getattr(row, field.name)) not in (None, "", []):
            if isinstance(value, Decimal):
                value = wording.rate(value) if field.name in METERS else figure(value)
            shown[str(field.verbose_name).capitalize()] = (
                ", ".join(map(str, value)) if isinstance(value, list) else value
            )
    return shown


@register.filter
def old_and_new(edit: Edit) -> list[tuple[str, str | None, str]]:
    """Each label with its old value, or None if that did not change, and its new one."""
    new = terms(edit.after)
    old = terms(edit.before) if edit.before else new
    if edit.action == "add":
        old["Dates"] = new["Dates"]
    return [
        (label, None if old.get(label) == new.get(label) else old.get(label, "—"), new.get(label, "—"))
        for label in new | old
    ]


@register.simple_tag
def preview_table(preview: Preview | None) -> dict[str, Any]:
    """Pass no preview where the viewer may not see its figures."""
    if not preview:
        return {"refusal": NO_PREVIEW}
    rows = []
    for column in Column:
        before, after = preview.before[column], preview.after[column]
        difference = (after.usd or 0) - (before.usd or 0)
        change = wording.signed_usd(difference) if difference else ""
        rows.append({"column": column, "before": before, "after": after, "change": change})
    span = preview.first_day and preview.last_day and wording.days(preview.first_day, preview.last_day)
    return {"rows": rows, "days": span}
