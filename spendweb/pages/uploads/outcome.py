"""A person's usage so far, which is shown after they have sent some."""

from dataclasses import dataclass
from urllib.parse import urlencode

from django.urls import reverse

from ingest.uploads.models import State, UploadChunk
from spendweb.accounts.models import User
from spendweb.reports.figures import Figures
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY, Period
from spendweb.reports.query import run_report
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import Viewer


@dataclass(frozen=True)
class Outcome:
    figures: Figures
    period: Period | None  # From the first day with usage to the last.
    is_pending: bool

    @property
    def url(self) -> str:
        """Uploads are often of past weeks, which the page's default period would leave out."""
        days = {"from": self.period.first, "to": self.period.last} if self.period else {}
        return f"{reverse('me')}?{urlencode(days)}"


def outcome_of(user: User) -> Outcome:
    is_pending = UploadChunk.objects.filter(state=State.WAITING, user=user).exists()
    viewer = Viewer.of(user)
    query = ReportQuery.over(Period(EARLIEST_DAY, LATEST_DAY), viewer.zone, "day", user=[user.pk])
    report = run_report(query, viewer, labels=False)
    days = [row.group["day"] for row in report.rows]
    return Outcome(report.totals, Period(min(days), max(days)) if days else None, is_pending)
