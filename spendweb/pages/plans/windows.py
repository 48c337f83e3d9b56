"""The list of plan limits, and one person's use in five-hour blocks."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.review.filters import read_filter
from spendweb.pages.review.scope import explains_bad_queries
from spendweb.pages.ui.charts import Chart, Series
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.windows import BLOCK, Block, blocks, windows

PAGE_SIZE = 50


@require_safe
@explains_bad_queries
def window_list(request: HttpRequest) -> HttpResponse:
    user, now = signed_in(request), timezone.now()
    viewer = viewer_of(request)
    person = read_filter("user", request.GET.get("user") or str(user.pk), viewer)
    found = windows(viewer, now)
    if request.GET.get("user"):
        found = [window for window in found if window.user.pk == person.value]
    current = [window for window in found if window.is_current]
    current.sort(key=lambda window: (window.user != user, -(window.used_share or 0)))
    chains = blocks(person.value, viewer, now) if person.value else {}
    context = {
        "now": now,
        "viewer": viewer,
        "person": person,
        "page": Paginator(current, PAGE_SIZE).get_page(request.GET.get("page")),
        "without_data": [window for window in found if not window.is_current],
        "agents": [(agent, _chart(agent, chain), chain[-1]) for agent, chain in chains.items()],
    }
    return render(request, "plans/windows.html", context)


def _chart(agent: str, chain: list[Block]) -> Chart:
    five_hours_wide = {"width": BLOCK.total_seconds() * 970, "offset": 0}  # In milliseconds, less a gap.
    series = Series(agent, [b.start for b in chain], [b.figures.tokens for b in chain], extra=five_hours_wide)
    return Chart(f"Subscription tokens of {agent} in five-hour blocks", [series], unit="tokens")
