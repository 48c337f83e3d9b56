"""What every change of a plan, a seat or a billing rule shares: a preview of the usage that it reprices."""

from typing import Any

from django.http import HttpResponse

from ingest.ledger.preview import preview
from spendweb.jobs.wake import wake
from spendweb.pages.ui.changes import Change
from spendweb.pages.ui.viewer import viewer_of
from spendweb.visibility import NO_PREVIEW


class RepricingChange(Change):
    preview_template = "plans/preview.html"
    message = "Saved. Past usage is being repriced."
    next_page = ""  # A URL name.

    def make(self) -> None:
        """Write the change."""
        raise NotImplementedError

    def user_ids(self) -> list[int]:
        """Whose usage the change can reach. Empty for everyone's."""
        return []

    def preview(self) -> dict[str, Any]:
        viewer = viewer_of(self.request)
        if viewer.sees_in_full({"user": self.user_ids()}):
            return {"preview": preview(self.make, viewer.zone)}
        self.make()  # It may still be refused.
        return {"no_preview": NO_PREVIEW}

    def apply(self) -> HttpResponse:
        self.make()
        wake("prices.reprice")
        return self.done(self.message, self.next_page)
