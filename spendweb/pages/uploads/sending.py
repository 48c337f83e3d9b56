"""The upload page. Its script posts each file as a raw body, which is reduced as it arrives and never stored."""

from uuid import UUID

from django import forms
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from ingest.records import Billing
from ingest.sources.parts import Refused, Skipped, TooLarge
from ingest.sources.reading import reduce_upload
from ingest.sources.registry import SOURCES
from ingest.sources.streams import MAX_FILE_BYTES
from ingest.uploads.models import Route, Upload
from ingest.uploads.receipts import receipt, with_receipts
from spendweb.bodies import open_body
from spendweb.jobs.uploads import receive_and_wake
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.uploads.outcome import outcome_of


class BillingForm(forms.Form):
    billing = forms.TypedChoiceField(
        label="How is the agent paid for?",
        help_text="Used only for requests whose file does not show it.",
        widget=forms.RadioSelect,
        coerce=Billing,
        choices=[
            (Billing.METERED.value, "Pay per use: an API key or a cloud account"),
            (Billing.SUBSCRIPTION.value, "A subscription, such as Claude Max or ChatGPT Pro"),
            (Billing.UNKNOWN.value, "It varies, or I don’t know yet"),
        ],
    )


@require_safe
def upload_page(request: HttpRequest) -> HttpResponse:
    sources = [source for source in SOURCES.values() if source.formats and source.location]
    context = {"form": BillingForm(), "max_gib": MAX_FILE_BYTES // 2**30, "sources": sources}
    return render(request, "uploads/upload.html", context)


# Not POST, for which the CSRF check would parse a form out of the body.
@require_http_methods(["PUT"])
def take_file(request: HttpRequest) -> HttpResponse:
    form, skipped = BillingForm(request.GET), Skipped()
    if not form.is_valid():
        return JsonResponse({"detail": "Say how the agent is paid for."}, status=400)
    try:
        upload = receive_and_wake(
            signed_in(request),
            reduce_upload(open_body(request), skipped),
            skipped,
            route=Route.PAGE,
            declared=form.cleaned_data["billing"],
            name=request.GET.get("name", ""),
        )
    except Refused as refusal:
        return JsonResponse({"detail": str(refusal)}, status=413 if isinstance(refusal, TooLarge) else 400)
    except (OperationalError, InterfaceError):
        return JsonResponse({"detail": "The database is not available. Try again."}, status=503)
    return JsonResponse({"receipt": reverse("upload-receipt", args=[upload.pk])}, status=202)


@never_cache
@require_safe
def own_receipt(request: HttpRequest, pk: UUID) -> HttpResponse:
    upload = get_object_or_404(with_receipts(Upload.objects.filter(user=signed_in(request))), pk=pk)
    return render(request, "uploads/receipt.html", {"receipt": receipt(upload)})


@never_cache
@require_safe
def own_outcome(request: HttpRequest) -> HttpResponse:
    return render(request, "uploads/outcome.html", {"outcome": outcome_of(signed_in(request))})
