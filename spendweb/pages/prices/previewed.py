"""The base of every form that changes prices. Its preview makes the change, and is rolled back."""

from typing import Any

from django.http import HttpResponse
from django.utils import timezone

from ingest.ledger.preview import preview
from pricing.book.changes import Edit
from spendweb.jobs.wake import wake
from spendweb.pages.prices.links import home_of
from spendweb.pages.ui.changes import Change
from spendweb.pages.ui.viewer import viewer_of


class PriceChange(Change):
    button = "Save and reprice"
    preview_template = "prices/change_preview.html"

    def write(self) -> list[Edit]:
        raise NotImplementedError

    def describe(self, edits: list[Edit]) -> dict[str, Any]:
        """More for the preview to show. It is called while the change is in effect."""
        return {}

    def preview(self) -> dict[str, Any]:
        context: dict[str, Any] = {}

        def change() -> None:
            edits = self.write()
            context.update(self.describe(edits), edits=edits)

        if viewer_of(self.request).sees_in_full({}):
            context["preview"] = preview(change, timezone.get_current_timezone())
        else:
            change()
        return context

    def apply(self) -> HttpResponse:
        edits = self.write()
        wake("prices.reprice")
        return self.done("Saved.", home_of(edits[0].after) if edits else "prices")
