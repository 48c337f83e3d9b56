"""The CSV import: choose a file, read the preview, confirm."""

from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.utils import timezone

from spendweb.accounts.importing import MAX_ROWS, Outcome, import_people
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.forms import PreviewedFileField
from spendweb.sheets import SheetError


class Import(Change):
    button = "Import"
    preview_template = "accounts/import_preview.html"
    file = PreviewedFileField(label=f"CSV file, with up to {MAX_ROWS:,} rows")

    def prepare(self) -> None:
        self.row_errors: list[str] = []

    def preview(self) -> dict[str, Any]:
        return {"outcome": self._run(apply=False)}

    def apply(self) -> HttpResponse:
        count = len(self._run(apply=True).changes)
        wake("prices.reprice")
        return self.done(f"Imported {count:,} row{pluralize(count)}.", "settings-people")

    def _run(self, *, apply: bool) -> Outcome:
        try:
            outcome = import_people(self.cleaned_data["file"], apply=apply, now=timezone.now(), actor=self.actor)
        except SheetError as error:
            raise ValidationError(str(error)) from error
        if outcome.errors:
            self.row_errors = outcome.errors
            raise ValidationError("Correct the rows below, and choose the file again.")
        return outcome


@admin_required
@saves_changes
def import_page(request: HttpRequest) -> HttpResponse:
    return change_page(request, "accounts/import.html", {}, save=Import)
