"""The four cost types side by side."""

from dataclasses import dataclass

from spendweb.pages.review.scope import Scope
from spendweb.reports.columns import COLUMNS, Column
from spendweb.reports.comparison import Comparison
from spendweb.reports.spec import Report


@dataclass(frozen=True)
class Tile:
    column: Column
    text: str
    is_used: bool
    caveat: str  # Where hiding people makes the figure inexact.
    change: str
    url: str  # Shows this cost type in the chart.
    is_shown: bool


def tiles(
    report: Report, comparison: Comparison | None = None, scope: Scope | None = None, shown: Column | None = None
) -> list[Tile]:
    def tile(column: Column) -> Tile:
        is_used, is_withheld = column.is_used(report.totals), column.key in report.withheld
        caveat = "at least" if is_withheld or report.is_partial else ""
        caveat = "pooled across weeks" if column.key in report.approximate else caveat
        return Tile(
            column,
            "Hidden" if is_withheld and not is_used else column.text(report.totals),
            is_used,
            caveat if is_used or column.key in report.approximate else "",
            comparison.change(column) if comparison else "",
            scope.url(show=column.key) if scope else "",
            column is shown,
        )

    return [tile(column) for column in COLUMNS.values()]
