"""The list of voids, the held requests, and the forms that change them."""

from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.db.models import Count, Sum
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_safe

from ingest.ledger.held import MAX_CALL_TOKENS, held_requests
from ingest.ledger.models import Job, Void
from ingest.uploads.voids import TOKENS
from spendweb import corrections
from spendweb.accounts.models import Token
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.corrections.forms import AcceptHeld, UndoVoid, VoidUsage
from spendweb.pages.ui.changes import change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of

PAGE_SIZE = 50
CORRECTING = (Job.Kind.VOID, Job.Kind.UNDO_VOID, Job.Kind.ACCEPT)


@admin_required
@saves_changes
def void_list(request: HttpRequest) -> HttpResponse:
    viewer = viewer_of(request)
    voids = Void.objects.select_related("user", "created_by").order_by("-pk")
    page = Paginator(voids, PAGE_SIZE).get_page(request.GET.get("page"))
    tokens = Token.objects.in_bulk({void.token_id for void in page if void.token_id})
    context = {
        "page": page,
        "rows": [(void, tokens.get(void.token_id or 0), corrections.may_preview(void, viewer)) for void in page],
        "held": held_requests().count(),
        "jobs": Job.objects.filter(kind__in=CORRECTING),
    }
    return change_page(request, "corrections/voids.html", context, undo=UndoVoid)


@admin_required
@saves_changes
def new_void(request: HttpRequest) -> HttpResponse:
    lede = (
        "Takes the requests that match all of these filters out of every figure. They stay out when they are sent "
        "again, and you can undo it. Usage that arrives later is not affected."
    )
    context = {"title": "Void usage", "lede": lede, "back": reverse("corrections")}
    return change_page(request, "components/change_page.html", context, void=VoidUsage)


@admin_required
@saves_changes
def accept_held(request: HttpRequest) -> HttpResponse:
    lede = "Counts the held requests that match, as they were reported. Leave the filters blank to accept all of them."
    context = {"title": "Accept held usage", "lede": lede, "back": reverse("held")}
    return change_page(request, "components/change_page.html", context, accept=AcceptHeld)


@admin_required
@require_safe
def held(request: HttpRequest) -> HttpResponse:
    viewer = viewer_of(request)
    visible = held_requests().filter(viewer.owners())
    names = ["user__email", "user__is_erased", "agent", "model"]
    groups = visible.values(*names, day=TruncDate("occurred_at"))
    summed = groups.annotate(count=Count("pk"), total=Sum(TOKENS)).order_by("-day", *names)
    page = Paginator(summed, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "rows": [(row, _filters_of(row)) for row in page],
        "hidden": held_requests().count() - visible.count(),
        "limit": MAX_CALL_TOKENS,
        "jobs": Job.objects.filter(kind__in=CORRECTING),
    }
    return render(request, "corrections/held.html", context)


def _filters_of(row: dict[str, Any]) -> str:
    person = {} if row["user__is_erased"] else {"user": row["user__email"]}
    days = dict.fromkeys(("first_day", "last_day"), row["day"])
    return urlencode({**person, **days, "agent": row["agent"], "model": row["model"]})
