"""Gives a reader a month's statement, closed or open, in the form that the visibility policy allows."""

from dataclasses import dataclass
from datetime import datetime

from django.http import Http404, StreamingHttpResponse
from django.utils.http import content_disposition_header

from spendweb.audit.log import record
from spendweb.finance import months
from spendweb.finance.models import Statement
from spendweb.finance.statements import files, stored
from spendweb.finance.statements.drafts import Draft, draft
from spendweb.finance.statements.pooling import pooled
from spendweb.finance.statements.table import Table, table
from spendweb.reports.periods import Period
from spendweb.visibility import Viewer


@dataclass(frozen=True)
class MonthStatement:
    month: Period
    closed: Statement | None  # None while the month is open.
    now: datetime

    @classmethod
    def find(cls, month: Period, now: datetime, version: int | None = None) -> "MonthStatement":
        """Without a version, the one that is in force."""
        candidates = stored.closed() if version is None else Statement.objects.filter(version=version)
        closed = candidates.filter(month=month.first).select_related("closing", "reopening").first()
        if version is not None and closed is None:
            raise Http404(f"{months.label(month)} has no version {version}.")
        return cls(month, closed, now)

    def table(self) -> Table:
        return table(stored.content_of(self.closed, pooled=_is_pooled()) if self.closed else self._draft().content)

    def download(self, file_format: str, actor: object) -> StreamingHttpResponse:
        if self.closed:
            chunks = stored.file_of(self.closed, file_format, pooled=_is_pooled())
        else:
            current = self._draft(for_focus=file_format == "focus")
            chunks = files.file(file_format, table(current.content), current.usage)
        state = f"v{self.closed.version}" if self.closed else "open"
        name = f"statement-{months.slug(self.month)}-{state}{'-focus' if file_format == 'focus' else ''}.csv"
        record(actor, "exports", "exported", f"Statement for {months.label(self.month)}", after={"file": name})
        response = StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8")
        response["Content-Disposition"] = content_disposition_header(True, name) or ""
        return response

    def _draft(self, *, for_focus: bool = False) -> Draft:
        if _is_pooled():
            return Draft(pooled(draft(self.month, self.now).content, self.now), [])
        return draft(self.month, self.now, for_focus=for_focus)


def _is_pooled() -> bool:
    """Admins and the finance role read a statement as a lead would."""
    return not Viewer.lead().sees_people
