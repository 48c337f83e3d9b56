"""Reports as CSV, with the four cost types apart. What is unknown is an empty cell, never 0."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from defusedcsv import csv
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from ingest.records import TOKEN_CLASSES
from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.reports.figures import Figures
from spendweb.reports.periods import Period
from spendweb.reports.spec import Report, ReportQuery, Row

FIGURE_HEADINGS = (
    "requests",
    *(f"{name}_tokens" for name in TOKEN_CLASSES),
    *("measured_usd", "measured_tokens", "estimated_usd", "estimated_tokens"),
    *("subscription_tokens", "subscription_list_value_usd_not_charged", "unpriced_tokens", "requests_without_counts"),
)


class _Echo:
    def write(self, line: str) -> str:
        return line


def figure_cells(figures: Figures, withheld: Collection[str] = ()) -> list[Any]:
    """In the order of FIGURE_HEADINGS. Usage of which nothing is priced has no dollars, and not $0."""
    shown = figures.as_json(withheld)
    has_dollars = figures.priced_tokens or figures.spend_usd or figures == Figures()
    has_counts = figures.tokens or not figures.uncounted_requests
    measured, estimated, subscription = shown["measured"], shown["estimated"], shown["subscription"]
    cells = [
        figures.requests,
        *(count if has_counts else None for count in shown["tokens"].values()),
        *(measured["usd"] if has_dollars else None, measured["tokens"]),
        *(estimated["usd"] if has_dollars else None, estimated["tokens"]),
        *(subscription["tokens"], subscription["list_value_usd"]),
        shown["unpriced"]["tokens"] if has_counts else None,
        figures.uncounted_requests,
    ]
    return ["" if cell is None else cell for cell in cells]


def csv_name(subject: str, period: Period) -> str:
    return f"{subject}-{period.first}-to-{period.last}.csv".replace(":", "-")


def csv_response(filename: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> StreamingHttpResponse:
    """Any table as a download. A cell that a spreadsheet would run as a formula is marked as text."""
    writer = csv.writer(_Echo())

    def lines() -> Iterator[str]:
        yield "\ufeff" + writer.writerow(headings)  # Without the mark, Excel misreads UTF-8.
        yield from map(writer.writerow, rows)

    response = StreamingHttpResponse(lines(), content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response


def report_csv(report: Report, query: ReportQuery, actor: User, name: str = "") -> StreamingHttpResponse:
    """The report as a download, noted in the audit trail."""
    period = query.period
    subject = f"Spend by {', '.join(query.group_by)}" if query.group_by else "Total spend"
    record(actor, "exports", "exported", subject, after={"from": str(period.first), "to": str(period.last)})
    note = [report.omissions] if report.omissions else []
    rows = report.rows if query.group_by else [Row({}, report.totals)]
    return csv_response(
        name or csv_name("-".join(("spend", *query.group_by)), period),
        [*query.group_by, *FIGURE_HEADINGS, *("note" for _ in note)],
        ([*row.labels.values(), *figure_cells(row.figures, report.withheld), *note] for row in rows),
    )
