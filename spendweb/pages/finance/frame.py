"""What the month-end pages share: the chosen month, which every link between them keeps."""

from typing import Any
from urllib.parse import urlencode

from django.core.exceptions import BadRequest
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone

from spendweb.finance import months
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.periods import BadQuery, Period


def chosen_month(request: HttpRequest) -> Period:
    """By default the month that ended last."""
    try:
        if text := request.GET.get("month"):
            return months.parse(text.strip())
    except BadQuery as error:
        raise BadRequest(str(error)) from None
    return months.current(timezone.now(), viewer_of(request).zone).previous()


def month_context(month: Period) -> dict[str, Any]:
    neighbours = {"previous_month": month.previous(), "next_month": month.next()}
    return {"month": month, "month_slug": months.slug(month), "month_label": months.label(month), **neighbours}


def month_url(name: str, month: Period, **query: str) -> str:
    return f"{reverse(name)}?{urlencode({'month': months.slug(month), **query})}"
