"""Receipts, refusals and failures. An upload's time shows when its sender works, so it is as private as usage."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_safe

from ingest.sources.registry import SOURCES
from ingest.uploads.models import Route, State, Upload, UploadChunk
from ingest.uploads.receipts import failed_uploads, receipt, with_receipts
from ingest.uploads.store import retry
from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.connectors.otlp_refusals import strangers_were_refused
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.ui.changes import Change, change_button, saves_changes
from spendweb.pages.ui.viewer import viewer_of

PAGE_SIZE = 50
FAILED = Q(pk__in=UploadChunk.objects.filter(state=State.FAILED).values("upload_id"))
REFUSED = ~Q(refusal="") & Q(was_interrupted=False)
VIEWS = {
    "all": ("All", Q()),
    "files": ("Files", Q(route__in=[Route.FILE, Route.PAGE])),
    "telemetry": ("Telemetry", Q(route=Route.OTLP)),
    "refused": ("Refused", REFUSED),
    "interrupted": ("Interrupted", ~Q(refusal="") & Q(was_interrupted=True)),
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
    viewer = viewer_of(request)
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
        "failed": failed_uploads() if user.is_admin else visible.filter(FAILED).count(),
        "strangers": user.is_admin and strangers_were_refused(),
    }
    if user.is_admin and not viewer.sees_people:
        context |= _without_names(Upload.objects.exclude(viewer.owners()))
    return render(request, "uploads/history.html", context)


class Retry(Change):
    """Its subject is the uploads to retry."""

    def apply(self) -> str:
        count = retry(self.subject)
        if not count:
            raise ValidationError("There is no failed upload to retry.")
        record(self.actor, "uploads", "retry uploads", "Failed uploads", after={"uploads": count})
        wake("uploads.digest")
        return f"Queued again: {count:,} upload{pluralize(count)}. Any that fail again come back to this list."


@saves_changes
def retry_upload(request: HttpRequest, pk: UUID) -> HttpResponse:
    user = signed_in(request)
    own = Upload.objects.all() if user.is_admin else Upload.objects.filter(user=user)
    return _retry(request, own.filter(pk=get_object_or_404(own, pk=pk).pk))


@admin_required
@saves_changes
def retry_all(request: HttpRequest) -> HttpResponse:
    return _retry(request, Upload.objects.filter(FAILED))


def _retry(request: HttpRequest, uploads: QuerySet[Upload]) -> HttpResponse:
    return change_button(request, Retry, uploads, back=f"{reverse('uploads')}?show=failed")


def _row(upload: Upload, user: User) -> dict[str, Any]:
    titles = [SOURCES[name].title for name in upload.sources.split(", ") if name in SOURCES]
    found = receipt(upload)
    return {
        "upload": upload,
        "sources": ", ".join(titles) if upload.route in (Route.FILE, Route.PAGE) else "",
        "receipt": found,
        "may_void": user.is_admin and (found["new"] or found["updated"]),
        "may_retry": user.is_admin or upload.user_id == user.pk,
    }


def _without_names(hidden: QuerySet[Upload]) -> dict[str, Any]:
    """An admin must still be able to fix failures. Ids are random, so their order reveals no times."""
    failures = with_receipts(hidden.filter(FAILED).order_by("pk"))[:PAGE_SIZE]
    refusals = hidden.filter(REFUSED).values("refusal").annotate(count=Count("pk")).order_by("-count", "refusal")
    return {
        "hidden_failures": [(upload.pk, upload.get_route_display(), receipt(upload)["error"]) for upload in failures],
        "hidden_refusals": refusals[:PAGE_SIZE],
    }
