"""One request, with the working behind its amount."""

from typing import cast
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from ingest.ledger.models import Column, Place, PricedBy, Reason, Request, TagSet
from ingest.ledger.tables import observations_of
from ingest.ledger.valuation import Valuer
from ingest.records import Channel, Counted
from pricing.engine.rows import ALWAYS
from spendweb.accounts.models import User
from spendweb.pages.review.filters import page_url
from spendweb.pages.review.scope import explains_bad_queries, read_scope
from spendweb.reports import wording
from spendweb.reports.periods import ALWAYS as ANY_TIME

METERS = {
    "input": "Input, not cached",
    "cache_read": "Cache read",
    "cache_write": "Cache write",
    "cache_write_long": "Long cache write",
    "output": "Output",
    "web_search": "Web searches",
}
CHANNELS = {
    Channel.TRANSCRIPT: "Transcript",
    Channel.OTLP_LOG: "Telemetry log",
    Channel.OTLP_SPAN: "Telemetry span",
    Channel.OTLP_METRIC: "Telemetry metric",
    Channel.API: "Usage API",
}
COUNTS = {
    Counted.PROVIDER: "Final",
    Counted.PARTIAL: "Partial",
    Counted.INCOMPLETE: "Incomplete",
    Counted.NO_CACHE_SPLIT: "No cache split",
    Counted.CLIENT: "The client’s",
    Counted.REMAINDER: "Not itemised",
    Counted.MISSING: "None",
}
BILLING = {"metered": "Pay per use", "subscription": "Subscription", "unknown": "Not known"}


@require_safe
@explains_bad_queries
def request_page(request: HttpRequest, pk: UUID) -> HttpResponse:
    scope = read_scope(request, whole=ANY_TIME)  # Only for the links, which keep the period and filters.
    visible = Request.objects.filter(scope.viewer.owners())
    row = get_object_or_404(visible.select_related("user", "place__project", "session", "tag_set"), pk=pk)
    working = Valuer.current().explain(row)
    uses_the_book = working.cost_usd is not None and not row.client_usd_is_exact
    seen = observations_of([pk.bytes]).get(pk.bytes, [])
    context = {
        "scope": scope,
        "kept": scope.carried or f"?on={row.occurred_at.astimezone(scope.viewer.zone).date()}",
        "row": row,
        "why": _why(row),
        "working": working,
        "lines": [(METERS[line.meter], line) for line in working.lines],
        "card_has_start": working.card and working.card.valid_from != ALWAYS,
        "awaits_repricing": uses_the_book and working.cost_usd != row.cost_usd,
        "channels": [(CHANNELS.get(each.channel, each.channel), COUNTS[each.counted], each) for each in seen],
        "billing": BILLING[row.billing],
        "details": _details(row),
    }
    return render(request, "explore/request.html", context)


def _details(row: Request) -> list[tuple[str, str, str]]:
    """Each fact that the request has: its name, its text, and the page that it leads to."""
    user, place, tag_set = cast(tuple[User, Place | None, TagSet | None], (row.user, row.place, row.tag_set))
    project, tags = place.project if place else None, tag_set.tags if tag_set else {}
    details = [
        ("Bot" if user.is_bot else "Person", user.display_name, page_url("user", row.user_id)),
        (
            "Project",
            wording.project(project.name) if project else "Unassigned",
            page_url("project", project and project.pk),
        ),
        ("Model", row.model, page_url("model", row.model)),
    ]
    plain = {
        "Model as reported": row.reported_model if row.reported_model != row.model else "",
        **{
            name.capitalize(): getattr(row, name)
            for name in ("provider", "tier", "speed", "agent", "purpose", "branch")
        },
        "Region": row.geo,
        "Sub-agent": row.subagent,
        "Duration": "" if row.duration_ms is None else wording.duration(row.duration_ms / 1000),
        **{f"Tag {key}": value for key, value in sorted(tags.items())},
    }
    return [detail for detail in (*details, *((name, text, "") for name, text in plain.items())) if detail[1]]


def _why(row: Request) -> str:
    if row.column == Column.SUBSCRIPTION:
        return "It ran on a subscription, so its tokens were not charged."
    if row.column != Column.MEASURED:
        return f"{Reason(row.reason).label}."
    if row.priced_by == PricedBy.EXACT:
        return "It is paid for per use, and the provider reported this charge."
    return "It is paid for per use. Spendweb calculated the cost from the provider’s counts and that day’s price."
