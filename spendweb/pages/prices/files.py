"""Exports prices as CSV, and imports prices or a newer price list."""

from codecs import BOM_UTF8
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils import timezone

from pricing.book.changes import Edit
from pricing.book.editions import current_edition, load_upload
from pricing.book.models import Card
from pricing.book.spreadsheet import HEADINGS, MAX_CHANGES, export_rows, import_cards
from spendweb.audit.log import record
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.prices.previewed import PriceChange
from spendweb.pages.ui.changes import change_page, saves_changes
from spendweb.pages.ui.forms import PreviewedFileField
from spendweb.reports.export import csv_response
from spendweb.sheets import SheetError


def export(request: HttpRequest) -> StreamingHttpResponse:
    own = "own" in request.GET
    record(signed_in(request), "exports", "exported", "Custom prices" if own else "Prices")
    cards = Card.objects.filter(shipped=False) if own else Card.objects.all()
    return csv_response(f"prices-{timezone.localdate()}.csv", HEADINGS, list(export_rows(cards)))


class Import(PriceChange):
    file = PreviewedFileField(label="A CSV file of prices, or a price list (.json)", accept=".csv,.tsv,.txt,.json")
    low_rates_meant = forms.BooleanField(label="Rates under $0.001 really are per million tokens", required=False)

    def write(self) -> list[Edit]:
        content, options = self.cleaned_data["file"], {"low_rates_meant": self.cleaned_data["low_rates_meant"]}
        if content.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"//", b"/*")):
            self.outcome: dict[str, Any] = {"book": load_upload(content, self.actor, timezone.localdate(), **options)}
            return []
        try:
            imported = import_cards(content, timezone.get_current_timezone(), self.actor, **options)
        except SheetError as error:
            raise ValidationError(str(error)) from None
        self.outcome = {"imported": imported, "new_providers": imported.new_providers}
        return imported.edits

    def describe(self, edits: list[Edit]) -> dict[str, Any]:
        return self.outcome

    def apply(self) -> HttpResponse:
        edits = self.write()
        wake("prices.reprice")
        if "book" in self.outcome:
            return self.done("The price list was loaded. Your custom prices were kept.", "prices")
        record(self.actor, "prices", "import CSV file", "Prices", after={"changes": len(edits)})
        return self.done(f"The file was imported, with {len(edits):,} change{'s' * (len(edits) != 1)}.", "prices")


@admin_required
@saves_changes
def import_page(request: HttpRequest) -> HttpResponse:
    context = {"edition": current_edition(), "max_changes": MAX_CHANGES}
    return change_page(request, "prices/import.html", context, save=Import)
