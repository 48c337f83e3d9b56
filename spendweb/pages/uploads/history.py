"""Receipts, refusals and failures. When an upload came tells when its sender works, so it is as private as usage."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from ingest.sources.registry import SOURCES
from ingest.uploads.models import Piece, Route, State, Upload
from ingest.uploads.receipts import receipt, with_receipts
from ingest.uploads.store import retry
from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.connectors.otlp_refusals import strangers_were_refused
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.ui.zone import organisation_of
from spendweb.reports.viewer import Viewer

PAGE_SIZE = 50
FAILED = Q(pk__in=Piece.objects.filter(state=State.FAILED).values("upload_id"))
REFUSED = ~Q(refusal="")
VIEWS = {
    "all": ("All", Q()),
    "files": ("Files", Q(route__in=[Route.FILE, Route.PAGE])),
    "telemetry": ("Telemetry", Q(route=Route.OTLP)),
    "refused": ("Refused", REFUSED),
    "failed": ("Failed", FAILED),
}


class Choice(forms.Form):
    show = forms.ChoiceField(choices=[(name, name) for name in VIEWS], required=False)
    before = forms.DateTimeField(required=False)

    def clean_before(self) -> datetime | None:
        before = self.cleaned_data["before"]
        return before if before and 2000 < before.year < 3000 else None


@require_safe
def history(request: HttpRequest) -> HttpResponse:
    user, choice = signed_in(request), Choice(request.GET)
    viewer = Viewer.of(user, organisation=organisation_of(request))
    choice.is_valid()  # A choice that makes no sense is left out, which shows the newest of all.
    show, before = choice.cleaned_data.get("show") or "all", choice.cleaned_data.get("before")
    visible = Upload.objects.filter(viewer.owners())
    chosen = visible.filter(VIEWS[show][1], Q(received_at__lt=before) if before else Q())
    # Paged by time, as counting millions of exports for page numbers would take seconds.
    uploads = list(with_receipts(chosen.select_related("user").order_by("-received_at"))[: PAGE_SIZE + 1])
    context = {
        "views": {name: label for name, (label, _) in VIEWS.items()},
        "show": show,
        "rows": [_row(upload, user) for upload in uploads[:PAGE_SIZE]],
        "names_senders": viewer.reads_everything,
        "is_newest": before is None,
        "older": uploads[PAGE_SIZE - 1].received_at.isoformat() if len(uploads) > PAGE_SIZE else "",
        "failed": visible.filter(FAILED).count(),
        "strangers": user.is_admin and strangers_were_refused(),
    }
    if user.is_admin and not viewer.sees_people:
        context |= _without_names(Upload.objects.exclude(viewer.owners()))
    return render(request, "uploads/history.html", context)


@require_POST
def retry_upload(request: HttpRequest, pk: UUID) -> HttpResponse:
    user = signed_in(request)
    upload = get_object_or_404(Upload.objects.all() if user.is_admin else Upload.objects.filter(user=user), pk=pk)
    with transaction.atomic():
        if retry(Upload.objects.filter(pk=upload.pk)):
            record(user, "uploads", "retry upload", upload)
            wake("uploads.digest")
            messages.success(request, "The upload is queued again. If it fails again, it comes back to this list.")
        else:
            messages.info(request, "Nothing of that upload has failed.")
    return redirect(f"{reverse('uploads')}?show=failed")


def _row(upload: Upload, user: User) -> dict[str, Any]:
    titles = [SOURCES[name].title for name in upload.sources.split(", ") if name in SOURCES]
    return {
        "upload": upload,
        "sources": ", ".join(titles) if upload.route in (Route.FILE, Route.PAGE) else "",
        "receipt": receipt(upload),
        "may_retry": user.is_admin or upload.user_id == user.pk,
    }


def _without_names(hidden: QuerySet[Upload]) -> dict[str, Any]:
    """An admin must still be able to mend things. Ids are random, so their order tells no times."""
    failures = with_receipts(hidden.filter(FAILED).order_by("pk"))[:PAGE_SIZE]
    refusals = hidden.filter(REFUSED).values("refusal").annotate(count=Count("pk")).order_by("-count", "refusal")
    return {
        "hidden_failures": [(upload.pk, upload.get_route_display(), receipt(upload)["error"]) for upload in failures],
        "hidden_refusals": refusals[:PAGE_SIZE],
    }
